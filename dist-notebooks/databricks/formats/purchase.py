# Databricks notebook source
# MAGIC %md
# MAGIC # purchase
# MAGIC
# MAGIC The lines of purchase orders. A line that is sent again takes the place of the earlier one.
# MAGIC
# MAGIC Checks each file that matches landing/purchase\*, keeps the accepted rows under `bronze/purchase/`, then merges into `silver.purchase` on `PurchaseOrderDetailID`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# MAGIC
# MAGIC Lakewright rendered this format from models/formats/purchase.yml. Make changes there, then deploy.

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
    "purchase",
    file="models/formats/purchase.yml",
    kind="format",
    writes=["silver.purchase"],
    served={"primary_key": ["PurchaseOrderDetailID"]},
    version="3667eef29726",
)
def build__purchase(step: Step) -> None:
    columns = [
        FileColumn("PurchaseOrderID", "int"),
        FileColumn("PurchaseOrderDetailID", "int", nullable=False),
        FileColumn("ProductID", "int"),
        FileColumn("OrderQty", "smallint"),
        FileColumn("UnitPrice", "decimal(19,4)"),
        FileColumn("StockedQty", "decimal(9,2)"),
        FileColumn("ModifiedDate", "timestamp"),
    ]
    files = FileFormat(
        LandingPattern("landing/purchase*", folder="landing", regex="landing/purchase[^/]*(?:[.]gz)?"),
        columns,
        type="csv",
        dialect=CsvDialect(),
    )
    target = Target("silver.purchase", load="merge", keys=["PurchaseOrderDetailID"])
    load_files(step, files, target)

# COMMAND ----------

result = run_alone("purchase")

# COMMAND ----------

dbutils.notebook.exit(result)
