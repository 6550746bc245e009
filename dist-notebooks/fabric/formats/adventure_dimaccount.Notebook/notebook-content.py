# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # dimaccount
# 
# The chart of accounts.
# 
# Checks each file that matches landing/dimaccount\*, keeps the accepted rows under `bronze/dimaccount/`, then merges into `db_silver.dimaccount` on `account_key`, touching only rows that changed. Last, each file moves to `processed/`, a rejected one with a report beside it.
# 
# Lakewright rendered this format from models/formats/dimaccount.yml. Make changes there, then deploy.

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

result = run_alone("dimaccount")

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
