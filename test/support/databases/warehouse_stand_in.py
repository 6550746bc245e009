"""An engine plugin that stands in for pyodbc and a Fabric Warehouse: sqlglot parses the T-SQL, and DuckDB runs it.

The lakehouse's SQL endpoint is a copy that is taken when the test's Fabric API writes the `sync` file.
Permissions are in grants.json, by table as T-SQL quotes it. They go with a table that is dropped.
"""

import builtins
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

_BRACKETED = r"\[(?:\]\]|[^\]])+\]"
_PERMISSION = re.compile(rf"(GRANT|REVOKE) SELECT ON OBJECT::({_BRACKETED}\.{_BRACKETED}) (TO|FROM) ({_BRACKETED})")


class Connection:
    def __init__(self, spark, options, address, token):
        import duckdb

        self._spark, self._options, self._folder = spark, options, Path(options["folder"])
        token = token[4:].decode("utf-16-le")
        self._log(address=address, token=token[::-1])
        if token == options.get("refuses_token"):
            raise RuntimeError("[28000] Login failed for user '<token-identified principal>'. (18456)")
        self._duck = duckdb.connect(str(self._folder / "warehouse.duckdb"))
        self._duck.execute(f"ATTACH '{self._folder / 'endpoint.duckdb'}' AS spark_catalog")
        self._duck.execute("CREATE SCHEMA IF NOT EXISTS dbo; CREATE SCHEMA IF NOT EXISTS spark_catalog.gold")
        self._duck.execute(options.get("before", "SELECT 1"))

    def execute(self, statement, *values):
        import sqlglot

        if statement == "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION":
            return self._duck.rollback()
        self._sync()
        self._log(sql=statement)
        if statement.startswith(self._options.get("fail_at", "never")):
            raise RuntimeError("08S01 Communication link failure")
        if (answer := self._permissions(statement, values)) is not None:
            return SimpleNamespace(fetchall=lambda: answer)
        try:
            rows = self._duck.execute(sqlglot.transpile(statement, read="tsql", write="duckdb")[0], values).fetchall()
        except Exception as error:
            raise RuntimeError(f"{'42S02' if 'does not exist' in str(error) else '42000'} {error}") from None
        if "INFORMATION_SCHEMA.COLUMNS" in statement:
            names = {"INTEGER": "int", "VARCHAR": "varchar"}
            rows = [
                (name, names.get(kind, kind.split("(")[0].lower()), 8000 if kind == "VARCHAR" else None, *sizes)
                for name, kind, _, *sizes in rows
            ]
        return SimpleNamespace(fetchall=lambda: rows)

    def _permissions(self, statement, values):
        """None for a statement that DuckDB is to run."""
        file = self._folder / "grants.json"
        grants = json.loads(file.read_text()) if file.exists() else {}
        if "sys.database_permissions" in statement:
            return [(name, "SELECT") for name in grants.get(values[0], [])]
        if statement.startswith("DROP TABLE "):
            grants.pop(statement.removeprefix("DROP TABLE "), None)
        if found := _PERMISSION.fullmatch(statement):
            verb, table, preposition, name = *found.groups()[:3], found[4][1:-1].replace("]]", "]")
            assert (verb, preposition) in (("GRANT", "TO"), ("REVOKE", "FROM"))
            self.execute(f"SELECT COUNT_BIG(*) FROM {table}")  # fails where there is no such table
            others = [other for other in grants.get(table, []) if other != name]
            grants[table] = sorted([*others, name]) if verb == "GRANT" else others
        file.write_text(json.dumps(grants))
        return [] if found else None

    def _sync(self):
        if (self._folder / "sync").exists():
            (self._folder / "sync").unlink()
            copy = self._folder / "copy"
            self._spark.table("gold.sale").write.mode("overwrite").parquet(str(copy))
            self._duck.execute(f"CREATE OR REPLACE TABLE spark_catalog.gold.sale AS FROM '{copy}/*.parquet'")

    def _log(self, **entry):
        with open(self._options["log"], "a") as log:
            log.write(json.dumps(entry) + "\n")

    def close(self):
        after = self._duck.cursor()  # another connection, which sees only what was committed
        tables = after.execute("SELECT schema_name, table_name FROM duckdb_tables WHERE database_name = 'warehouse'")
        rows = {
            f"{schema}.{name}": after.execute(f'SELECT COLUMNS(*)::text FROM "{schema}"."{name}" ORDER BY 1').fetchall()
            for schema, name in tables.fetchall()
        }
        self._duck.close()
        (self._folder / "rows.json").write_text(json.dumps(rows))


def prepare(namespace, options):
    if options["packages"] not in sys.path:
        sys.path.append(options["packages"])

    def connect(address, autocommit, attrs_before):
        return Connection(namespace["spark"], options, address, attrs_before[1256])

    def load(name, *rest):
        return SimpleNamespace(connect=connect) if name == "pyodbc" else builtins.__import__(name, *rest)

    namespace["__builtins__"] = {**vars(builtins), "__import__": load}
    namespace["notebookutils"].credentials.getToken = lambda audience: f"notebook-{audience}"
