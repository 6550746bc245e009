"""An engine plugin. Just before each write to a table in `spoil`, it runs that table's statement."""

import re


def prepare(namespace, options):
    spark = namespace["spark"]
    sql, pending = spark.sql, dict(options["spoil"])

    def spoiling(text, *more, **keywords):
        written = re.match(r"(?:CREATE TABLE|MERGE INTO) \S+`gold`\.`(\w+)`", text)
        if written and written[1] in pending:
            sql(pending.pop(written[1]))
        return sql(text, *more, **keywords)

    spark.sql = spoiling
