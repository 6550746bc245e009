"""What may be said of an error that may quote a personal value.

No pattern can find a value in free text, so an error keeps its words only where its kind is known to quote none.
"""

import re

_WITHHELD = "Its own words are withheld, as they may quote a personal value."

_BEFORE_ANY_ROW = ("AnalysisException", "ParseException")
_ANALYSIS_THAT_QUOTES = re.compile(r"DELTA_REPLACE_WHERE_MISMATCH|DELTA_VIOLATE_|DELTA_EXCEED_|does not conform to")
_QUOTES_NOTHING = re.compile(
    r"\[(DELTA_CONCURRENT\w*|DELTA_(METADATA|PROTOCOL)_CHANGED|DELTA_NOT_NULL_CONSTRAINT_VIOLATED|NOT_NULL_\w+"
    r"|DELTA_MULTIPLE_SOURCE_ROW_MATCHING\w*|(DIVIDE|REMAINDER)_BY_ZERO|SCALAR_SUBQUERY_TOO_MANY_ROWS|NULL_MAP_KEY"
    r"|FAILED_READ_FILE\.FILE_NOT_EXIST|CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|INSUFFICIENT_PERMISSIONS|UNAUTHORIZED_ACCESS"
    r"|SPARK_JOB_CANCELLED|UNABLE_TO_ACQUIRE_MEMORY)[\].]|PERMISSION_DENIED: |Java heap space|ExecutorLostFailure"
)
_LEADING_KIND = re.compile(r"\[([A-Z][A-Z_.]+)\]|(?:\w+\.)*(\w+(?:Error|Exception)): ")
_CAST_TYPES = re.compile(r'.*of the type ("[\w(), <>:]+" cannot be cast to "[\w(), <>:]+")', re.DOTALL)
_BROKEN_CONSTRAINT = re.compile(r"\[DELTA_VIOLATE_CONSTRAINT_WITH_VALUES\] CHECK constraint (\w+) ")
_MARKED_SQL = re.compile(r"^== SQL.* ==\n(.*)\n( *)(\^+)$", re.MULTILINE)


def ran_through_spark(whole: str, module: str) -> bool:
    """Py4J also carries the errors of the platform's file calls, which see no row."""
    if module.startswith("py4j"):
        return "org.apache.spark.sql" in whole or "Job aborted" in whole
    return module.startswith(("pyspark", "delta"))


def without_values(cause: str, whole: str, class_name: str) -> str:
    """`cause` is the gist of the error's `whole` text. Its kind stays, and its place in the SQL."""
    is_of_analysis = class_name in _BEFORE_ANY_ROW and not _ANALYSIS_THAT_QUOTES.search(cause)
    if is_of_analysis or _QUOTES_NOTHING.match(cause):
        return cause
    leading = _LEADING_KIND.match(cause)
    kind = class_name if not leading else leading[2] or f"[{leading[1]}]"
    if kind.startswith("[CAST_") and (types := _CAST_TYPES.match(cause)):
        kind += f" A value of the type {types[1]}"
    elif constraint := _BROKEN_CONSTRAINT.match(cause):
        kind += f" A row breaks the constraint {constraint[1]}"
    places = [line[len(indent) :][: len(marks)] for line, indent, marks in _MARKED_SQL.findall(whole)]
    return f"{kind}{f', in {places[-1]}' if places else ''}. {_WITHHELD}"
