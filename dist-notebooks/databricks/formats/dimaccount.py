# Databricks notebook source
# MAGIC %md
# MAGIC # dimaccount
# MAGIC
# MAGIC The chart of accounts.
# MAGIC
# MAGIC Checks each file that matches landing/dimaccount\*, keeps the accepted rows under `bronze/dimaccount/`, then merges into `db_silver.dimaccount` on `account_key`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# MAGIC
# MAGIC Lakewright rendered this format from models/formats/dimaccount.yml. Make changes there, then deploy.

# COMMAND ----------

dbutils.widgets.text("catalog_name", "")
dbutils.widgets.text("files_root", "")
dbutils.widgets.text("full_refresh", "")
dbutils.widgets.text("force", "")
dbutils.widgets.text("run_id", "")
dbutils.widgets.text("overrides", "")

# COMMAND ----------

# MAGIC %run ../lakewright/settings

# COMMAND ----------

# MAGIC %run ../lakewright/runtime_core

# COMMAND ----------

# MAGIC %run ../lakewright/runtime_intake

# COMMAND ----------

@lakewright_step(
    "dimaccount",
    file="models/formats/dimaccount.yml",
    kind="format",
    writes=["db_silver.dimaccount"],
    served={"primary_key": ["account_key"]},
    version="2554f3c7b4bd",
)
def build__dimaccount(step: Step) -> None:
    columns = [
        FileColumn("account_key", "int", nullable=False),
        FileColumn("account_name", "string"),
        FileColumn("account_type", "string"),
        FileColumn("modified_at", "timestamp"),
    ]
    files = FileFormat(
        LandingPattern("landing/dimaccount*", folder="landing", regex="landing/dimaccount[^/]*(?:[.]gz)?"),
        columns,
        type="csv",
        dialect=CsvDialect(),
    )
    target = Target("db_silver.dimaccount", load="merge", keys=["account_key"])
    load_files(step, files, target)

# COMMAND ----------

result = run_alone("dimaccount")

# COMMAND ----------

dbutils.notebook.exit(result)
