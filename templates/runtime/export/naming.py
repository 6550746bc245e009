"""The names that a source's columns have in the lake."""

import re

from ..base.errors import StepError
from .dialect import SourceColumn
from .source_catalog import find_source_column
from .values import as_yaml_key


def lake_names(columns: list[SourceColumn], rename: dict[str, str]) -> list[str]:
    """Refuses those that Spark could not tell apart, or would not take as they are."""
    renamed = {find_source_column(columns, name).name: new for name, new in rename.items()}
    taken: dict[str, str] = {}
    for column in columns:
        name = renamed.get(column.name, column.name)
        plain = re.sub(r"\W+", "_", name).strip("_").lower() or "column"
        if "${" in name:
            raise StepError(
                f'The column "{name}" has ${{ in its name, which Spark would take for a variable. Give it another '
                f"name, as in `rename: {{ {as_yaml_key(column.name)}: {plain} }}`, or leave it out of `columns`."
            )
        if name.lower() in taken:
            raise StepError(
                f'The columns "{taken[name.lower()]}" and "{column.name}" would have one name in Spark, which ignores '
                f"letter case. Give one another name, as in `rename: {{ {as_yaml_key(column.name)}: {plain}_2 }}`, "
                "or leave it out of `columns`."
            )
        taken[name.lower()] = column.name
    return [renamed.get(column.name, column.name) for column in columns]
