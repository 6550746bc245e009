# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # dim_customer
# 
# Customers, with a version for each place where they have lived.
# 
# Reads `silver.customer`, makes 1 check, then merges into `gold.dim_customer` on `number`, touching only rows that changed. A change in city or state starts a new version. Each new row gets a key in customer_key.
# 
# In a whole run it waits for `customer`. Run alone, it uses their tables as they are.
# 
# Lakewright rendered this dimension from models/dimensions/dim_customer.yml. Make changes there, then deploy.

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

%run adventure__runtime_model

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

@lakewright_step(
    "dim_customer",
    file="models/dimensions/dim_customer.yml",
    kind="dimension",
    writes=["gold.dim_customer"],
    reads={"silver.customer": "customer"},
    needs=["customer"],
    repeatable=True,
    full_refresh=False,
    history_version="c70f82679d72",
    served={"primary_key": ["customer_key"]},
    version="d8645ac06e13",
)
def build__dim_customer(step: Step) -> None:
    rows = stage_source(step, "silver.customer")
    target = Target(
        "gold.dim_customer",
        load="merge",
        keys=["number"],
        description="Customers, with a version for each place where they have lived.",
    )
    members = Members(
        surrogate_key="customer_key",
        versions=Versions(start="valid_from", end="valid_to", current="is_current"),
    )
    history = History(tracked=["city", "state"])
    checks = [Check("not_null", columns=["number"])]
    load_dimension(step, rows, target, members, history, checks=checks)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

result = run_alone("dim_customer")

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
