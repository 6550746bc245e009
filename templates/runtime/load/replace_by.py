"""New rows take the place of the stored ones that share their values in some columns, in one commit."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..base.fast_path import fast_path
from ..base.frames import column_of
from ..base.sql import sql_literal, sql_name, sql_names
from ..catalog.columns import plan_columns
from ..run.step import Step
from .equal_rows import copy_number, semi_join
from .keys import whole_row, whole_row_sql
from .merge import run_merge
from .merge_fast_paths import stored_key_range
from .stored_edits import Corrections
from .target import Target, write_rows

_MAX_LISTED_VALUES = 200
_MAX_LISTED_CHARACTERS = 200
_LISTED_TYPES = ("string", "date", "tinyint", "smallint", "int", "bigint", "decimal")


def replace_groups(step: Step, rows: DataFrame, target: Target, corrections: Corrections | None) -> None:
    """`rows` have all of the table's columns, and are the same each time they are read."""
    values = rows.select(*map(column_of, target.replace_by)).distinct()
    if corrections or not replace_listed_values(step, rows, target, values):
        insert_and_edit(step, rows, target, values, corrections)


def replace_resent_rows(step: Step, rows: DataFrame, target: Target, earlier: DataFrame) -> None:
    """Inserts `rows`, and deletes one stored copy of each row of `earlier`. Other copies go too, and come back."""
    stored = step.spark.table(step.table(target.table))
    earlier = plan_columns(earlier, stored.schema, target.table).rows
    row = whole_row(earlier.schema.fields)
    copies = earlier.groupBy(row.alias("_lakewright_gone")).agg(F.count("*").alias("_lakewright_copies"))
    copy = copy_number(earlier.schema.fields)
    numbered = stored.join(copies, row == F.col("_lakewright_gone")).withColumn("_lakewright_copy", copy)
    kept = step.materialize(
        numbered.where("_lakewright_copy > _lakewright_copies").select(*map(column_of, stored.columns))
    )
    unmoved, deleted = kept.count(), step.result.deleted
    insert_and_edit(step, rows.unionByName(kept), target, earlier, None)
    step.result.inserted -= unmoved
    step.result.deleted -= unmoved
    if lacking := earlier.count() - (step.result.deleted - deleted):
        step.warn(f"{lacking} of the rows to replace were not in {target.table}. Any that was edited by hand stays.")


def insert_and_edit(
    step: Step, rows: DataFrame, target: Target, removed: DataFrame | None, corrections: Corrections | None
) -> None:
    """One MERGE inserts `rows`, deletes each stored row that equals one of `removed`, and corrects others.

    No value becomes SQL text. A row to insert has a `_salt` that no stored row matches, and that spreads the join.
    """
    table = step.table(target.table)
    stored = step.spark.table(table)
    wanted = {
        name.lower() for name in [*(removed.columns if removed else []), *(corrections.match if corrections else [])]
    }
    match = [column for column in stored.schema.fields if column.name.lower() in wanted]
    edits, key, fixed = [], whole_row(match).alias("_match"), corrections.columns if corrections else {}
    if removed and corrections:  # both then name the stored rows by the same columns
        groups = stored.select(*(column_of(column.name) for column in match)).distinct()
        removed = semi_join(groups, removed)
        same = whole_row([column for column in match if column.name.lower() in map(str.lower, corrections.match)])
        fixes = corrections.rows.select(same.alias("_fixed"), *fixed.values())
        edits.append(groups.subtract(removed).join(fixes, same == F.col("_fixed")).select(key, *fixed.values()))
    elif corrections:
        edits.append(corrections.rows.select(key, *fixed.values()))
    if removed:
        edits.append(removed.select(key, F.lit(True).alias("_is_removed")).distinct())
    inserts = rows.toDF(*(f"_new_{position}" for position in range(len(rows.columns))))
    source = inserts.withColumn("_salt", F.xxhash64(F.to_json(F.struct("*"))).bitwiseOR(1))
    for edit in edits:
        source = source.unionByName(edit.withColumn("_salt", F.lit(0)), allowMissingColumns=True)
    stored_key = whole_row_sql(match, "stored")
    on = f"named_struct('k', {stored_key}, 's', 0L) = named_struct('k', new._match, 's', new._salt)"
    if removed and not corrections:
        on += f" AND {stored_key_range(step, removed, removed.columns, step.run.catalog.describe(table)) or 'true'}"
    updates = ", ".join(f"{sql_name(name)} = new.{value}" for name, value in fixed.items())
    clauses = [
        "WHEN MATCHED AND new._is_removed THEN DELETE" if removed else "",
        f"WHEN MATCHED THEN UPDATE SET {updates}" if updates else "",
        f"WHEN NOT MATCHED AND new._salt <> 0 THEN INSERT ({sql_names(rows.columns)})",
        f"VALUES ({sql_names(inserts.columns)})",
    ]
    run_merge(step, source, target, on, clauses)


@fast_path
def replace_listed_values(step: Step, rows: DataFrame, target: Target, values: DataFrame) -> bool:
    """For a few plain values, which Delta can hold against each file.

    Delta turns the condition into text and parses it again, so no value may be one that this could change.
    """
    types = [kind for _, kind in values.dtypes]
    if not all(kind.split("(")[0] in _LISTED_TYPES for kind in types):
        return False
    texts = (F.left(column_of(name).cast("string"), F.lit(_MAX_LISTED_CHARACTERS + 1)) for name in values.columns)
    found = values.select(*texts).limit(_MAX_LISTED_VALUES + 1).collect()
    if len(found) > _MAX_LISTED_VALUES or not all(_is_plain(text) for row in found for text in row):
        return False
    if not found:
        return True
    terms = [
        " AND ".join(
            f"{sql_name(name)} <=> CAST({sql_literal(text)} AS {kind})"
            for name, text, kind in zip(values.columns, row, types, strict=True)
        )
        for row in found
    ]
    while len(terms) > 1:  # a balanced tree, as a long chain of ORs overflows the parser's stack
        terms = [" OR ".join(f"({term})" for term in terms[at : at + 2]) for at in range(0, len(terms), 2)]
    write_rows(step, rows, target, replacing=F.expr(terms[0]))
    return True


def _is_plain(text: str | None) -> bool:
    return text is None or (
        len(text) <= _MAX_LISTED_CHARACTERS and text.isprintable() and not set(text) & set("$\\\ufffd")
    )
