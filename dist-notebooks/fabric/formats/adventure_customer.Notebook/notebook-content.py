# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # customer
# 
# Customers, as the sales system sends them. A later file updates an earlier one.
# 
# Checks each file that matches landing/customer\*, keeps the accepted rows under `bronze/customer/`, then merges into `silver.customer` on `number`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# 
# Lakewright rendered this format from models/formats/customer.yml. Make changes there, then deploy.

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

result = run_alone("customer")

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
