"""The one door to a source database: Spark's JDBC reader."""

import contextlib
import re
import time
from collections.abc import Iterator
from copy import copy as shallow_copy
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..base.errors import StepError, explain
from ..base.masking import PERSONAL_MASK, masked_value, masking, personal_at_hand
from ..run.step import Step
from .definition import FromSecret, SourceDatabase
from .derby import DerbyDialect
from .dialect import Dialect
from .mysql import MariaDbDialect, MySqlDialect
from .paused_database import once_awake
from .postgres import PostgresDialect
from .seed import SeededDatabase
from .sqlserver import SqlServerDialect
from .user_sql import SOURCE_VARIABLE, fill_source_sql, variable_text
from .values import UNFIT_VALUE, UnfitValue

JDBC_DIALECTS: dict[str, Dialect] = {
    "sqlserver": SqlServerDialect(),
    "postgresql": PostgresDialect(),
    "mysql": MySqlDialect(),
    "mariadb": MariaDbDialect(),
    "derby": DerbyDialect(),
}
_PASSWORD_IN_URL = re.compile(
    r"(?:password\d?|pwd|secret|token)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;&]*))|//[^/;?@:]*:([^/;?]*)@", re.IGNORECASE
)
_MAY_PASS = re.compile(
    r"connection (to .*)?(refused|reset|is closed|has been closed|attempt failed|was killed|timed out|is broken)"
    r"|terminating connection|I/O error|link failure|socket|end of stream|broken pipe|EOFException|deadlock"
    r"|is (starting up|shutting down)|shutdown in progress|not currently available|too many (clients|connections)"
    r"|TCP/IP connection|conflict with recovery|service is (currently )?busy",
    re.IGNORECASE,
)


class DatabaseUnavailable(Exception):
    """A failure that may pass, so the step is tried again."""


class DatabaseRefusal(StepError):
    """The database's own answer to a statement."""


class PolicyApplies(DatabaseRefusal):
    pass


class Database:
    def __init__(self, step: Step, source: SourceDatabase) -> None:
        self._source, self._guard = source, ""
        url = self._resolve(step, source.url)
        used, settings = (
            re.findall(SOURCE_VARIABLE, source.url if isinstance(source.url, str) else ""),
            step.run.settings,
        )
        self.redirected_by = [name for name in used if step.var(name) != settings.vars[name]]
        """The variables in the url to which this run gives other values."""
        for found in _PASSWORD_IN_URL.finditer(url):
            password = next(filter(None, found.groups()), "")
            for spelling in (password, unquote(password), password.replace("}}", "}")):
                step.run.hide(spelling)
            if not isinstance(source.url, FromSecret):
                raise StepError("A variable put a password into the url. Give it as password: { secret: <name> }.")
        scheme = re.match(r"jdbc:(\w+):", url)
        if not scheme or scheme[1] not in JDBC_DIALECTS:
            raise StepError(f"The url must start with one of: {', '.join(f'jdbc:{name}:' for name in JDBC_DIALECTS)}.")
        self.dialect = JDBC_DIALECTS[scheme[1]]
        self._url = self.dialect.connection_url(url)
        if isinstance(source.url, FromSecret):
            step.run.hide(self._url)
        given = {"user": source.user, "password": source.password, "accessToken": source.access_token, **source.options}
        self._properties = {
            **self.dialect.properties,
            **({"driver": driver} if (driver := source.driver or self.dialect.driver) else {}),
            **{key: self._resolve(step, value) for key, value in given.items() if value is not None},
        }
        with database_errors():
            self._seeded = SeededDatabase(step, source.seed) if source.seed else None
        if self._seeded:
            self._url = self._seeded.url

    def _resolve(self, step: Step, value: str | FromSecret) -> str:
        if isinstance(value, FromSecret):
            return step.run.secret(value.name)
        return re.sub(SOURCE_VARIABLE, lambda found: variable_text(step.var(found[1])), value)

    def user_sql(self, step: Step, sql: str) -> str:
        """A `where` or `query` with its variables as values, ready to stand inside parentheses."""
        return fill_source_sql(sql.strip().rstrip(";"), self.dialect, step.var) + "\n"

    def refusing_policies(self) -> "Database":
        guarded = shallow_copy(self)
        guarded._guard = self.dialect.policy_guard or ""
        return guarded

    def read(self, step: Step, query: str, parts: list[str] | None = None, **options: str) -> DataFrame:
        """One connection for each of `parts`, which are conditions on the query's columns."""
        seconds = max(1, int(min(step.deadline - time.monotonic(), step.timeout)) + 1)
        properties = {"fetchsize": "10000", "queryTimeout": str(seconds), **options, **self._properties}
        if self._guard:
            properties = _with_session_setting(properties, self._guard)
        if self._source.entra:
            properties["accessToken"] = self._source.entra.token(step.run, "https://database.windows.net")
        table = f"({query}) exported"
        if self._seeded and not self._seeded.is_seen_by_tasks:
            return self._seeded.read_on_driver(query, step.spark.read.jdbc(self._url, table, properties=properties))
        if parts:
            return step.spark.read.jdbc(self._url, table, predicates=parts, properties=properties)
        return step.spark.read.jdbc(self._url, table, properties=properties)

    def columns_of(self, step: Step, query: str) -> T.StructType:
        try:
            with database_errors():
                return self.read(step, query).schema
        except StepError as error:
            if twice := re.search(r"COLUMN_ALREADY_EXISTS\] The column `(.*)` already", str(error)):
                raise StepError(
                    f'The query gives two columns named "{twice[1]}", letter case aside, which Spark cannot tell '
                    "apart. Give one another name with AS."
                ) from None
            raise

    def fetch(self, step: Step, query: str) -> list[Any]:
        """For what describes tables, never for their rows."""
        with database_errors():
            return once_awake(step, lambda: self.read(step, query).collect())


def _with_session_setting(properties: dict[str, str], setting: str) -> dict[str, str]:
    """Ahead of the user's own statement, whose key Spark takes in any letter case."""
    given = {key.lower(): value for key, value in properties.items()}
    # With a fetch size Spark reads in a transaction. Kept to that, the setting reaches no other client of a pooler.
    statement = f"SET {'SESSION' if given['fetchsize'] == '0' else 'LOCAL'} {setting}"
    others = {key: value for key, value in properties.items() if key.lower() != "sessioninitstatement"}
    return {**others, "sessionInitStatement": "; ".join(filter(None, [statement, given.get("sessioninitstatement")]))}


def _before_any_value(answer: str) -> str:
    """A database puts a value in quotes or parentheses, or after = or a colon. Where it ends cannot be told."""
    from_value_on = r"""(['"(]|(?<== )|(?<=: )(?<!ERROR: )(?<!FATAL: )).*"""
    return re.sub(from_value_on, PERSONAL_MASK, answer, count=1) if personal_at_hand() else answer


@contextlib.contextmanager
def database_errors() -> Iterator[None]:
    """Sorts failures into those that another try may get past, and the rest, such as a wrong password."""
    try:
        yield
    except (StepError, DatabaseUnavailable):
        raise
    except Exception as error:
        text = str(error)
        if unfit := UNFIT_VALUE.search(text):
            shown = masked_value(unfit["column"], unfit["value"])
            raise UnfitValue(unfit[0].replace(f" holds {unfit['value']},", f" holds {shown},", 1)) from None
        if policy := re.search(r'affected by row-level security policy for table (".*")', text):
            raise PolicyApplies(f"A row-level security policy on {policy[1]} may hide rows from this login.") from None
        if "ClassNotFoundException" in text or "No suitable driver" in text:
            raise StepError(f"The JDBC driver is not installed on this compute: {explain(error)}") from None
        said = re.search(r"\b[\w.]*(?:SQL\w*|Communications)Exception: (.+)", text)
        with masking(None):
            may_pass = _MAY_PASS.search(said[1] if said else explain(error))
        cause = (_before_any_value(said[1]) if said else explain(error)).strip().rstrip(".")
        if may_pass:
            raise DatabaseUnavailable(f"The connection to the database failed: {cause}.") from None
        raise (DatabaseRefusal(f"The database answered: {cause}.") if said else StepError(cause)) from None
