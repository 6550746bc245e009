# Databricks notebook source
# MAGIC %md
# MAGIC # dim_customer
# MAGIC
# MAGIC Customers, with a version for each place where they have lived.
# MAGIC
# MAGIC Reads `silver.customer`, makes 1 check, then merges into `gold.dim_customer` on `number`, touching only rows that changed. A change in city or state starts a new version. Each new row gets a key in customer_key.
# MAGIC
# MAGIC In a whole run it waits for `customer`. Run alone, it uses their tables as they are.
# MAGIC
# MAGIC Lakewright rendered this dimension from models/dimensions/dim_customer.yml. Make changes there, then deploy.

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

# MAGIC %run ../lakewright/runtime_model

# COMMAND ----------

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

# COMMAND ----------

result = run_alone("dim_customer")

# COMMAND ----------

dbutils.notebook.exit(result)
