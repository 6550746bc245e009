# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # orders
# 
# Checks each file that matches landing/orders\*, keeps the accepted rows under `bronze/orders/`, then merges into `silver.orders` on `order_id`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# 
# Lakewright rendered this format from models/formats/sales_meta.csv. Make changes there, then deploy.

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

result = run_alone("orders")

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
