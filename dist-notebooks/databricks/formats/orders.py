# Databricks notebook source
# MAGIC %md
# MAGIC # orders
# MAGIC
# MAGIC Checks each file that matches landing/orders\*, keeps the accepted rows under `bronze/orders/`, then merges into `silver.orders` on `order_id`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# MAGIC
# MAGIC Lakewright rendered this format from models/formats/sales_meta.csv. Make changes there, then deploy.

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
    "orders",
    file="models/formats/sales_meta.csv",
    kind="format",
    writes=["silver.orders"],
    served={"primary_key": ["order_id"]},
    version="bd9c2f028c51",
)
def build__orders(step: Step) -> None:
    columns = [
        FileColumn("order_id", "bigint", nullable=False),
        FileColumn("customer_number", "bigint"),
        FileColumn("account_key", "int"),
        FileColumn("ordered_at", "timestamp"),
        FileColumn("amount", "decimal(12,2)"),
    ]
    files = FileFormat(
        LandingPattern("landing/orders*", folder="landing", regex="landing/orders[^/]*(?:[.]gz)?"),
        columns,
        type="csv",
        dialect=CsvDialect(),
    )
    target = Target("silver.orders", load="merge", keys=["order_id"])
    load_files(step, files, target)

# COMMAND ----------

result = run_alone("orders")

# COMMAND ----------

dbutils.notebook.exit(result)
