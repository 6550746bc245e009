"""Failures in words that name the cause, without Java's stack or Spark's plan."""

import re

from .masked_errors import ran_through_spark, without_values
from .masking import personal_at_hand
from .redaction import KNOWN_SECRETS


class StepError(Exception):
    """A failure whose message is already written for the user."""


class MustWait(StepError):
    """The step has found that it reads what `writer` writes. The scheduler starts it again once that has ended."""

    def __init__(self, message: str, writer: str) -> None:
        super().__init__(message)
        self.writer = writer


class StaleStage(Exception):
    """The step has changed the columns of the table that its stage read, and starts again."""


class RunFailed(Exception):
    """Ends the notebook as failed, after the result has been written."""


_WRAPPERS = re.compile(
    r"^(An error occurred while calling|Job aborted|\[TASK_WRITE_FAILED|Traceback|Exception thrown in)"
)
_NOISE = re.compile(r"\n\s*(?:at [\w$./<>]+\(|JVM stacktrace|Driver stacktrace|== (?:SQL|DataFrame)|\+- |:- )|;\n")
_JAVA_CLASS = re.compile(r"^(?::\s*)?\(?(?:[a-z]\w*\.)+\w+(?:Exception|Error)\)?:? ")
_JAVA_NAME = r"(?:[a-z]\w*\.)+(?:\w+\$)*(\w*(?:Exception|Error))"
_THROWN_CLASS = re.compile(rf"(?:\A\(?|^: ){_JAVA_NAME}\b", re.MULTILINE)
_STATED_NAME = re.compile(
    rf"(?:\A\(?|(?<=[:)\]] )|(?<=:\n))(?:{_JAVA_NAME}(?=[:)]|$)|\[([A-Z][A-Z_\d]+)[A-Z_\d.]*\]|([A-Z]+_[A-Z_]+)(?=: ))"
    r"| ErrorClass=([A-Z_]+)",
    re.MULTILINE,
)
"""A class or an error code, where Java, Spark and Unity Catalog put one: ahead of a message."""
_MISSING_TABLE = {
    *("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "DELTA_TABLE_NOT_FOUND"),
    *("TABLE_DOES_NOT_EXIST", "SCHEMA_DOES_NOT_EXIST"),
}
_WRITE_CONFLICT = re.compile(
    r"DELTA_CONCURRENT\w*|DELTA_(METADATA|PROTOCOL)_CHANGED|(Delta)?(Concurrent\w+|MetadataChanged|ProtocolChanged)Exception"
)
_STORAGE_IS_GONE = re.compile(
    r"(Filesystem|Container|Workspace|Artifact|Item)NotFound|NoSuchBucket|VOLUME_NOT_FOUND|\(Permission denied\)"
    r"|\b(filesystem|container|bucket|volume|schema|catalog)( \S+)? does not exist",
    re.IGNORECASE,
)


def explain(error: BaseException) -> str:
    """The cause of an exception, in at most a few lines."""
    if isinstance(error, StepError):
        return str(error)
    return explain_text(str(error), type(error).__module__, type(error).__name__)


def explain_text(message: str, module: str, class_name: str, *, is_users: bool = False) -> str:
    """The same, for one that is not at hand. Secrets go first, as half of one would not be found.

    `is_users` is for an error of the user's own code, which may put any value in it.
    """
    text = whole = KNOWN_SECRETS.redact(message).strip()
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
    may_quote = personal_at_hand() and (is_users or ran_through_spark(whole, module))
    if may_quote and (said := without_values(text, whole, class_name)) != text:
        return said
    from_spark = module.startswith(("pyspark", "py4j", "delta"))
    return text if from_spark and text else f"{class_name}: {text}".rstrip(": ")


def error_names(error: BaseException) -> set[str]:
    """The classes and codes of an error and its causes, but no word of a stack, a plan or a quoted value.

    They are read from its text, as the exception's own class differs between Spark 3.5, Spark 4 and Spark Connect.
    """
    stated = {"".join(groups) for groups in _STATED_NAME.findall(str(error))}
    return stated | {kind.__name__ for kind in type(error).__mro__}


def is_missing_file(error: BaseException) -> bool:
    """Java gives the same class for a volume or lakehouse that is gone, which is no empty one."""
    if isinstance(error, FileNotFoundError):
        return True
    thrown = _THROWN_CLASS.search(text := str(error))
    if not thrown or not thrown[1].endswith(("FileNotFoundException", "NoSuchFileException")):
        return False
    return not _STORAGE_IS_GONE.search(_NOISE.split(text, 1)[0])


def is_missing_table(error: BaseException) -> bool:
    return bool(error_names(error) & _MISSING_TABLE)


def is_denied(error: BaseException) -> bool:
    return bool(error_names(error) & {"PERMISSION_DENIED", "INSUFFICIENT_PERMISSIONS", "UNAUTHORIZED_ACCESS"})


def lost_its_executor(error: BaseException) -> bool:
    """Rows that were held for a write went with a worker, before the write could commit."""
    return "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND" in error_names(error)


def is_write_conflict(error: BaseException) -> bool:
    return any(map(_WRITE_CONFLICT.fullmatch, error_names(error)))
