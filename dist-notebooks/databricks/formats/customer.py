# Databricks notebook source
# MAGIC %md
# MAGIC # customer
# MAGIC
# MAGIC Customers, as the sales system sends them. A later file updates an earlier one.
# MAGIC
# MAGIC Checks each file that matches landing/customer\*, keeps the accepted rows under `bronze/customer/`, then merges into `silver.customer` on `number`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# MAGIC
# MAGIC Lakewright rendered this format from models/formats/customer.yml. Make changes there, then deploy.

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
    "customer",
    file="models/formats/customer.yml",
    kind="format",
    writes=["silver.customer"],
    served={"primary_key": ["number"]},
    version="8706e22f0052",
)
def build__customer(step: Step) -> None:
    columns = [
        FileColumn("number", "bigint", nullable=False),
        FileColumn("name", "string"),
        FileColumn("city", "string"),
        FileColumn("state", "string"),
    ]
    files = FileFormat(
        LandingPattern("landing/customer*", folder="landing", regex="landing/customer[^/]*(?:[.]gz)?"),
        columns,
        type="csv",
        dialect=CsvDialect(),
    )
    target = Target("silver.customer", load="merge", keys=["number"])
    load_files(step, files, target)

# COMMAND ----------

result = run_alone("customer")

# COMMAND ----------

dbutils.notebook.exit(result)
