# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # purchase
# 
# The lines of purchase orders. A line that is sent again takes the place of the earlier one.
# 
# Checks each file that matches landing/purchase\*, keeps the accepted rows under `bronze/purchase/`, then merges into `silver.purchase` on `PurchaseOrderDetailID`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# 
# Lakewright rendered this format from models/formats/purchase.yml. Make changes there, then deploy.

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

%run adventure__runtime_intake

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

result = run_alone("purchase")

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
