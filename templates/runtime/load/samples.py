"""A few of the rows at fault, for a message."""

from pyspark.sql import DataFrame

from ..base.masking import masked_value
from ..base.sql import sql_name
from ..run.step import Step

_SAMPLE_ROWS = 5
_SAMPLE_CHARACTERS = 200
_LONGEST_SECRET = 8192


def text_for_sample(text: str) -> str:
    """SQL for as much of a text as `sample_text` needs."""
    return f"left({text}, {_SAMPLE_CHARACTERS + _LONGEST_SECRET})"


def sample_text(step: Step, text: str | None) -> str | None:
    return text and step.run.redact(text)[:_SAMPLE_CHARACTERS]


def sample_rows(
    step: Step, rows: DataFrame, columns: list[str], *, known_as: list[str] | None = None
) -> list[dict[str, str | None]]:
    """Personal values are masked. `known_as` has the columns' own names, where `rows` have them under others."""
    texts = [text_for_sample(f"CAST({sql_name(name)} AS STRING)") for name in columns]
    return [
        {
            name: masked_value(own_name, sample_text(step, value))
            for name, own_name, value in zip(columns, known_as or columns, row, strict=True)
        }
        for row in rows.selectExpr(*texts).limit(_SAMPLE_ROWS).collect()
    ]


def describe_samples(samples: list[dict[str, str | None]], first: list[str]) -> str:
    wanted = {name.lower() for name in first}
    return "; ".join(
        ", ".join(
            f"{name}={'NULL' if sample[name] is None else sample[name]}"
            for name in sorted(sample, key=lambda name: name.lower() not in wanted)[: max(6, len(wanted))]
        )
        for sample in samples
    )
