"""Failures in words that name the cause, without Java's stack or Spark's plan."""

import re

from .redaction import KNOWN_SECRETS


class StepError(Exception):
    """A failure whose message is already written for the user."""


class MustWait(StepError):
    """The step has found that it reads what `writer` writes. The scheduler starts it again once that has ended."""

    def __init__(self, message: str, writer: str) -> None:
        super().__init__(message)
        self.writer = writer


class RunFailed(Exception):
    """Ends the notebook as failed, after the result has been written."""


_WRAPPERS = re.compile(
    r"^(An error occurred while calling|Job aborted|\[TASK_WRITE_FAILED|Traceback|Exception thrown in)"
)
_NOISE = re.compile(r"\n\s*(?:at [\w$./<>]+\(|JVM stacktrace|Driver stacktrace|== (?:SQL|DataFrame)|\+- |:- )|;\n")
_JAVA_CLASS = re.compile(r"^(?::\s*)?\(?(?:[a-z]\w*\.)+\w+(?:Exception|Error)\)?:? ")


def explain(error: BaseException) -> str:
    """The cause of an exception, in at most a few lines. Secrets go first, as half of one would not be found."""
    if isinstance(error, StepError):
        return str(error)
    text = KNOWN_SECRETS.redact(str(error)).strip()
    in_worker = re.findall(r"^\w[\w.]*(?:Error|Exception): .*", text, re.MULTILINE) if "Traceback" in text else []
    if in_worker:
        text = in_worker[-1]
    elif _WRAPPERS.match(text):
        causes = re.findall(r"(?:^Caused by: |^: |executor \w+\): )(.+)", text, re.MULTILINE)
        text = next(
            (cause for cause in causes if re.search(r"\[[A-Z_.]+\]", cause) and "_FAILED" not in cause), None
        ) or (causes[-1] if causes else text)
    text = _JAVA_CLASS.sub("", _NOISE.split(text, 1)[0].strip())
    text = re.sub(r"\s*SQLSTATE: \w+", "", text)[:2000]
    from_spark = type(error).__module__.startswith(("pyspark", "py4j", "delta"))
    return text if from_spark and text else f"{type(error).__name__}: {text}".rstrip(": ")


def is_missing_table(error: BaseException) -> bool:
    return bool(re.search(r"TABLE_OR_VIEW_NOT_FOUND|SCHEMA_NOT_FOUND|DELTA_TABLE_NOT_FOUND", str(error)))


def lost_its_executor(error: BaseException) -> bool:
    """Rows that were held for a write went with a worker, before the write could commit."""
    return "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND" in str(error)


def is_write_conflict(error: BaseException) -> bool:
    """Matched by text, as the exception's class differs between Spark 3.5, Spark 4 and Spark Connect."""
    conflicts = (
        r"DELTA_CONCURRENT|DELTA_(METADATA|PROTOCOL)_CHANGED|(Concurrent\w+|MetadataChanged|ProtocolChanged)Exception"
    )
    return bool(re.search(conflicts, f"{type(error).__name__} {error}"))
