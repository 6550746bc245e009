"""Unity Catalog's grants, keys and tags. An Execution plugin that follows habits.py, and adds to its estate:

grants       by "schema.name", "schema" or "" for the catalog: each [principal, privilege]
principals   if it is there, the only names that exist
constraints  by table and name: { columns, parent }
tags         by table and column: the tags' keys
governed     each statement that was about one of these

Where Databricks does not say what happens, this does the worst: a replace takes a table's keys and tags away, and
neither it nor a restore is allowed while a foreign key refers to the table.
"""

import json
import re
import time
from pathlib import Path
from types import SimpleNamespace

_QUOTED = r"`(?:``|[^`])+`"
_TABLE = r"(?:`?\w+`?\.)?(`?\w+`?\.`?\w+`?)"
_SECURABLE = r"(TABLE|VIEW|SCHEMA|CATALOG) `?\w+`?\.?(\S*)"
_COLUMNS = rf"\(((?:{_QUOTED}(?:, )?)+)\)"
_PRIVILEGES = {
    "TABLE": ("SELECT", "MODIFY"),
    "VIEW": ("SELECT",),
    "SCHEMA": ("USE SCHEMA",),
    "CATALOG": ("USE CATALOG",),
}


def _bare(name):
    return name.replace("`", "").lower()


def _unquoted(names):
    return [name[1:-1].replace("``", "`") for name in re.findall(_QUOTED, names)]


def _refusal(code, text):
    return RuntimeError(f"[RequestId=1 ErrorClass={code}] {text}")


class Governance:
    def __init__(self, spark, options):
        self._spark, self._execute, self._refusals = spark, spark.sql, options["refusals"]
        self._answers = {
            rf"SHOW GRANTS ON {_SECURABLE}": self._show_grants,
            rf"(GRANT) ([A-Z ]+?) ON {_SECURABLE} TO ({_QUOTED})": self._change_grant,
            rf"(REVOKE) ([A-Z ]+?) ON {_SECURABLE} FROM ({_QUOTED})": self._change_grant,
            rf"ALTER TABLE {_TABLE} ADD CONSTRAINT (\w+) PRIMARY KEY {_COLUMNS}": self._add_primary_key,
            rf"ALTER TABLE {_TABLE} ADD CONSTRAINT (\w+) FOREIGN KEY {_COLUMNS} REFERENCES {_TABLE} {_COLUMNS}": (
                self._add_foreign_key
            ),
            rf"ALTER TABLE {_TABLE} DROP CONSTRAINT IF EXISTS `(\w+)`( CASCADE)?": self._drop_constraint,
            rf"ALTER TABLE {_TABLE} ALTER COLUMN ({_QUOTED}) (SET|DROP) NOT NULL": self._change_nullability,
            rf"ALTER TABLE {_TABLE} ALTER COLUMN ({_QUOTED}) (SET|UNSET) TAGS \('([^']+)'(?: = '\w+')?\)": self._tag,
            r"SELECT table_schema, table_name, constraint_name, constraint_type "
            r"FROM \S+\.information_schema\.table_constraints WHERE table_schema IN \((.+)\)": self._list_constraints,
            r"SELECT schema_name, table_name, column_name FROM \S+\.information_schema\.column_tags "
            r"WHERE tag_name = '(\w+)'": self._list_tagged,
            r"SELECT column_name FROM \S+\.information_schema\.column_tags "
            r"WHERE schema_name = '(\w+)' AND table_name = '(\w+)'(?: AND tag_name <> '(\w+)')?": self._list_tagged_in,
        }

    def sql(self, text, *more, **named):
        for pattern, answer in self._answers.items():
            if found := re.fullmatch(pattern, text):
                return self._answer(text, answer, found.groups())
        made = re.match(rf"(CREATE OR REPLACE|CREATE|DROP|RESTORE|ALTER) (TABLE|VIEW) {_TABLE}( AS\b)?", text)
        if not made or (made[1] == "ALTER" and not made[4]):
            return self._execute(text, *more, **named)
        verb, form, table = made[1], made[2], _bare(made[3])
        with self._spark.stand_in_estate() as estate:
            if verb in ("CREATE OR REPLACE", "RESTORE") and _children(estate, table):
                raise _refusal("BAD_REQUEST", f"{table} is referred to by a foreign key.")
        answer = self._execute(text, *more, **named)
        with self._spark.stand_in_estate() as estate:
            _drop_children(estate, table)
            keeps_grants = verb in ("RESTORE", "ALTER") or (verb, form) == ("CREATE OR REPLACE", "TABLE")
            for kind in ["constraints", "tags", *([] if keeps_grants else ["grants"])]:
                estate.get(kind, {}).pop(table, None)
        return answer

    def _answer(self, text, answer, values):
        with self._spark.stand_in_estate() as estate:
            estate.setdefault("governed", []).append(text)
        for pattern, error in self._refusals:
            if re.search(pattern, text):
                raise RuntimeError(error)
        with self._spark.stand_in_estate() as estate:
            for kind in ("grants", "constraints", "tags"):
                estate.setdefault(kind, {})
            rows = answer(estate, *values) or []
        return SimpleNamespace(collect=lambda: rows, take=lambda count: rows[:count])

    def _fields(self, table):
        return {field.name.lower(): field for field in self._spark.table(table).schema.fields}

    def _form(self, kind, name):
        """Fails where there is no such table. Unity Catalog takes TABLE for a view too."""
        if kind in ("SCHEMA", "CATALOG"):
            return kind
        form = "VIEW" if self._spark.catalog.getTable(name).tableType == "VIEW" else "TABLE"
        if (kind, form) == ("VIEW", "TABLE"):
            raise _refusal("INVALID_PARAMETER_VALUE", f"{name} is no view.")
        return form

    def _show_grants(self, estate, kind, name):
        shown_as = "TABLE" if self._form(kind, _bare(name)) == "VIEW" else kind
        inherited = [("everyone", "SELECT", "SCHEMA", "")] if shown_as == "TABLE" else []
        return [*inherited, *((*grant, shown_as, _bare(name)) for grant in estate["grants"].get(_bare(name), []))]

    def _change_grant(self, estate, verb, privilege, kind, name, principal):
        grant, name = [*_unquoted(principal), privilege], _bare(name)
        if privilege not in _PRIVILEGES[self._form(kind, name)]:
            raise _refusal("INVALID_PARAMETER_VALUE", f"Privilege {privilege} is not applicable to this entity.")
        if grant[0] not in estate.get("principals", grant):
            raise _refusal("PRINCIPAL_DOES_NOT_EXIST", f"Could not find principal with name {grant[0]}.")
        others = [other for other in estate["grants"].get(name, []) if other != grant]
        estate["grants"][name] = sorted([*others, grant]) if verb == "GRANT" else others

    def _add_constraint(self, estate, table, name, constraint):
        self._form("TABLE", table)
        if any(
            name in names
            for other, names in estate["constraints"].items()
            if other.split(".")[0] == table.split(".")[0]
        ):
            raise _refusal("CONSTRAINT_ALREADY_EXISTS_IN_SCHEMA", f"{name} already exists.")
        estate["constraints"].setdefault(table, {})[name] = constraint

    def _add_primary_key(self, estate, table, name, columns):
        table, columns = _bare(table), _unquoted(columns.lower())
        if _primary_key(estate, table):
            raise _refusal("RESOURCE_ALREADY_EXISTS", f"{table} has a primary key.")
        if loose := [column for column in columns if self._fields(table)[column].nullable]:
            raise _refusal(
                "BAD_REQUEST", f"Cannot create the primary key because its child column {loose} is nullable."
            )
        self._add_constraint(estate, table, name, {"columns": columns})

    def _add_foreign_key(self, estate, table, name, columns, parent, keys):
        table, parent, columns, keys = _bare(table), _bare(parent), _unquoted(columns.lower()), _unquoted(keys.lower())
        if _primary_key(estate, parent) != keys:
            raise _refusal("NOT_FOUND.UC_REFERENTIAL_CONSTRAINT_DOES_NOT_EXIST", f"{parent} has no such primary key.")
        ours, theirs = self._fields(table), self._fields(parent)
        if [ours[column].dataType for column in columns] != [theirs[key].dataType for key in keys]:
            raise _refusal("BAD_REQUEST", "The foreign key child column type does not match the parent column type.")
        self._add_constraint(estate, table, name, {"columns": columns, "parent": parent})

    def _drop_constraint(self, estate, table, name, cascades):
        table = _bare(table)
        constraint = estate["constraints"].get(table, {}).pop(name, None)
        if constraint and "parent" not in constraint:
            if _children(estate, table) and not cascades:
                raise _refusal("BAD_REQUEST", f"{name} has child constraints. Use CASCADE.")
            _drop_children(estate, table)

    def _change_nullability(self, estate, table, column, verb):
        table, name = _bare(table), _unquoted(column.lower())[0]
        if verb == "DROP":
            if name in _primary_key(estate, table):
                raise _refusal("BAD_REQUEST", f"{name} is in the primary key of {table}.")
            self._execute(f"ALTER TABLE {table} ALTER COLUMN {column} DROP NOT NULL")
        elif self._spark.table(table).where(f"{column} IS NULL").isEmpty():
            warehouse = Path(self._spark.conf.get("spark.sql.warehouse.dir").removeprefix("file:"))
            _commit_not_null(warehouse / table.replace(".", ".db/"), name)
        else:
            raise RuntimeError(f"[DELTA_NEW_NOT_NULL_VIOLATION] Rows in {table} violate the new NOT NULL constraint.")

    def _tag(self, estate, table, column, verb, key):
        table, name = _bare(table), _unquoted(column.lower())[0]
        if name not in self._fields(table) or re.search(r"[.,\-=/:]", key):
            raise _refusal("INVALID_PARAMETER_VALUE", f"{key} cannot be a tag of {name}.")
        tags = estate["tags"].setdefault(table, {})
        tags[name] = [other for other in tags.get(name, []) if other != key] + [key] * (verb == "SET")
        if not tags[name]:
            del tags[name]

    def _list_constraints(self, estate, schemas):
        return [
            (*table.split("."), name, "FOREIGN KEY" if "parent" in constraint else "PRIMARY KEY")
            for table, constraints in estate["constraints"].items()
            for name, constraint in constraints.items()
            if f"'{table.split('.')[0]}'" in schemas
        ]

    def _list_tagged(self, estate, key):
        tagged = estate["tags"].items()
        return [(*table.split("."), name) for table, tags in tagged for name, keys in tags.items() if key in keys]

    def _list_tagged_in(self, estate, schema, table, but):
        return [(name,) for name, keys in estate["tags"].get(f"{schema}.{table}", {}).items() if set(keys) - {but}]


def _primary_key(estate, table):
    return next((it["columns"] for it in estate["constraints"].get(table, {}).values() if "parent" not in it), [])


def _children(estate, table):
    every = estate.get("constraints", {}).values()
    return [(names, name) for names in every for name, it in names.items() if it.get("parent") == table]


def _drop_children(estate, table):
    for names, name in _children(estate, table):
        del names[name]


def _commit_not_null(table, column):
    """Open-source Delta enforces NOT NULL but cannot add it, so this writes the commit that Databricks would."""
    commits = sorted(table.glob("_delta_log/*[0-9].json"), reverse=True)
    actions = (json.loads(line) for commit in commits for line in commit.read_text().splitlines())
    metadata = next(action["metaData"] for action in actions if "metaData" in action)
    schema = json.loads(metadata["schemaString"])
    field = next(field for field in schema["fields"] if field["name"].lower() == column)
    field["nullable"] = False
    metadata["schemaString"] = json.dumps(schema)
    info = {"operation": "CHANGE COLUMN", "operationParameters": {"column": json.dumps(field)}}
    commit = [{"commitInfo": {"timestamp": time.time_ns() // 1_000_000, **info}}, {"metaData": metadata}]
    last, following = commits[0], commits[0].with_stem(f"{int(commits[0].stem) + 1:020}")
    if last.with_suffix(".crc").exists():  # without it, Delta replays the whole log
        checksum = {**json.loads(last.with_suffix(".crc").read_text()), "metadata": metadata}
        following.with_suffix(".crc").write_text(json.dumps(checksum) + "\n")
    draft = table / ".not-null"
    draft.write_text("".join(json.dumps(action) + "\n" for action in commit))
    draft.rename(following)


def prepare(namespace, options):
    namespace["spark"].sql = Governance(namespace["spark"], options).sql
