"""The columns of two tables: how they differ, and each shared one in a form that compares exactly."""

from collections.abc import Collection
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..base.sql import named_struct, sql_name
from ..catalog.properties import HIDDEN_COLUMNS
from ..catalog.type_shapes import family_of
from ..contract.diff import DiffOfColumn, DiffTable

_EXACT_JSON = (
    "map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX', "
    "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)


@dataclass(frozen=True)
class ComparedColumn:
    """Each pair is for the side after, and the side before."""

    name: str
    values: tuple[str, str]
    """SQL of one type, which is equal exactly when the values are."""
    texts: tuple[str, str]
    """SQL that shows such a value, which stands at @."""

    def text(self, value: str, side: int) -> str:
        return self.texts[side].replace("@", value)


def exact_json(value: str) -> str:
    return f"to_json({value}, {_EXACT_JSON})"


def own_records(spec: DiffTable) -> list[str]:
    """The columns in which a table remembers how its rows came."""
    return [*HIDDEN_COLUMNS, *(["_seen"] if spec["versions"] else [])]


def _present_names(rows: DataFrame, was: dict[str, list[str]]) -> list[str]:
    stored, renamed = set(map(str.lower, rows.columns)), {}
    for name, earlier in was.items():
        if name.lower() not in stored and (held := [old for old in earlier if old.lower() in stored]):
            renamed[held[-1].lower()] = name
    return [renamed.get(name.lower(), name) for name in rows.columns]


def under_present_names(rows: DataFrame, was: dict[str, list[str]]) -> DataFrame:
    return rows.toDF(*_present_names(rows, was)) if was else rows


def changes_of_columns(
    stored: tuple[DataFrame, DataFrame], was: dict[str, list[str]], left_out: list[str]
) -> list[DiffOfColumn]:
    after, before = (
        dict(zip(map(str.lower, _present_names(rows, was)), rows.schema.fields, strict=True)) for rows in stored
    )
    changes: list[DiffOfColumn] = []
    for name in (name for name in {**after, **before} if name not in left_out):
        new, old = after.get(name), before.get(name)
        new_type, old_type = (field.dataType.simpleString() if field else None for field in (new, old))
        if not new or not old:
            column = (new or before[name]).name
            changes.append(
                {"column": column, "change": "added" if new else "dropped", "before": old_type, "after": new_type}
            )
            continue
        if new.name != old.name:
            changes.append({"column": new.name, "change": "renamed", "before": old.name, "after": new.name})
        if new_type != old_type:
            changes.append({"column": new.name, "change": "retyped", "before": old_type, "after": new_type})
    return changes


def compared_columns(after: DataFrame, before: DataFrame, left_out: Collection[str]) -> list[ComparedColumn]:
    earlier = {field.name.lower(): field.dataType for field in before.schema.fields}
    return [
        _compared_column(field.name, field.dataType, earlier[field.name.lower()])
        for field in after.schema.fields
        if field.name.lower() in earlier and field.name.lower() not in left_out
    ]


def _compared_column(name: str, new: T.DataType, old: T.DataType) -> ComparedColumn:
    column = sql_name(name)
    after, before = _exact_value(column, new), _exact_value(column, old)
    if new.simpleString() == old.simpleString():
        return ComparedColumn(name, (after, before), (_value_text("@", new), _value_text("@", old)))
    if {family_of(new.jsonValue()), family_of(old.jsonValue())} in ({"number"}, {"time"}):
        # Each side keeps its own value whole, so no rounding can make two of them equal.
        both = named_struct(
            {f"_{side}": f"try_cast({column} AS {kind.simpleString()})" for side, kind in enumerate((new, old))}
        )
        return ComparedColumn(name, (both, both), (_value_text("@._0", new), _value_text("@._1", old)))
    return ComparedColumn(name, (_value_text(after, new), _value_text(before, old)), ("@", "@"))


def _exact_value(value: str, kind: T.DataType, depth: int = 0) -> str:
    """Maps and variants have no equality of their own, at any depth, and a collation's may ignore letter case."""
    item = f"_item_{depth}"
    if isinstance(kind, T.MapType):
        parts = {"key": kind.keyType, "value": kind.valueType}
        entry = named_struct({name: _exact_value(f"{item}.{name}", of, depth + 1) for name, of in parts.items()})
        return f"array_sort(transform(map_entries({value}), {item} -> {entry}))"
    if isinstance(kind, T.ArrayType):
        inner = _exact_value(item, kind.elementType, depth + 1)
        return value if inner == item else f"transform({value}, {item} -> {inner})"
    if isinstance(kind, T.StructType):
        plain = {field.name: f"{value}.{sql_name(field.name)}" for field in kind.fields}
        exact = {field.name: _exact_value(plain[field.name], field.dataType, depth) for field in kind.fields}
        return value if exact == plain else f"if({value} IS NULL, NULL, {named_struct(exact)})"
    if kind.simpleString() == "variant":
        return f"to_json({value})"
    return f"collate({value}, 'UTF8_BINARY')" if kind.simpleString().startswith("string collate") else value


def _value_text(value: str, kind: T.DataType) -> str:
    if isinstance(kind, (T.MapType, T.ArrayType, T.StructType)):
        return exact_json(value)
    return f"hex({value})" if isinstance(kind, T.BinaryType) else f"CAST({value} AS STRING)"
