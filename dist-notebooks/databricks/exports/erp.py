# Databricks notebook source
# MAGIC %md
# MAGIC # erp
# MAGIC
# MAGIC Products and purchases from the ERP system.
# MAGIC
# MAGIC Exports each table as a step of its own, largest first, over at most 4 connections in all. The rows land as Parquet under `bronze/erp/`, and only then does a view point at them, or a Delta table take them in one commit.
# MAGIC
# MAGIC | Source | Read as | Each run |
# MAGIC |---|---|---|
# MAGIC | Production.Product | `bronze.production_product` | All rows, replacing the old ones |
# MAGIC | Purchasing.PurchaseOrderDetail | `bronze.purchasing_purchaseorderdetail` | Rows from the last ModifiedDate on, merged on PurchaseOrderDetailID |
# MAGIC
# MAGIC Lakewright rendered this export from models/exports/erp.yml. Make changes there, then deploy.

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

# MAGIC %run ../lakewright/runtime_export

# COMMAND ----------

@lakewright_step(
    "erp",
    file="models/exports/erp.yml",
    kind="export",
    writes=["bronze.production_product", "bronze.purchasing_purchaseorderdetail"],
    limits={"connections d34736fe": (1, 4)},
    version="d76bfd516acf",
)
def build__erp(step: Step) -> None:
    source = SourceDatabase(url="jdbc:derby:memory:erp", seed="erp/erp.sql")
    tables = [
        ExportedTable("Production.Product", "bronze.production_product"),
        ExportedTable(
            "Purchasing.PurchaseOrderDetail",
            "bronze.purchasing_purchaseorderdetail",
            keys=["PurchaseOrderDetailID"],
            watermark="ModifiedDate",
            lookback_seconds=7200,
        ),
    ]
    export_database(step, Export(source, tables, max_connections=4, retries=2))

# COMMAND ----------

result = run_alone("erp")

# COMMAND ----------

dbutils.notebook.exit(result)
