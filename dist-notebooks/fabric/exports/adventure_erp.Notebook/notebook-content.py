# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # erp
# 
# Products and purchases from the ERP system.
# 
# Exports each table as a step of its own, largest first, over at most 4 connections in all. The rows land as Parquet under `bronze/erp/`, and only then does a view point at them, or a Delta table take them in one commit.
# 
# | Source | Read as | Each run |
# |---|---|---|
# | Production.Product | `bronze.production_product` | All rows, replacing the old ones |
# | Purchasing.PurchaseOrderDetail | `bronze.purchasing_purchaseorderdetail` | Rows from the last ModifiedDate on, merged on PurchaseOrderDetailID |
# 
# Lakewright rendered this export from models/exports/erp.yml. Make changes there, then deploy.

# PARAMETERS CELL ********************

catalog_name = ""
files_root = ""
full_refresh = ""
force = ""
run_id = ""
overrides = ""

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

%run adventure__settings

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

%run adventure__runtime_core

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

%run adventure__runtime_export

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

result = run_alone("erp")

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

notebookutils.notebook.exit(result)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }
