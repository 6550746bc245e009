# Databricks notebook source
# MAGIC %md
# MAGIC # fact_order
# MAGIC
# MAGIC Orders, each pointing at the customer as they were when they ordered.
# MAGIC
# MAGIC Runs the query in models/facts/fact_order.sql, makes 4 checks, then looks up customer_key in dim_customer as of ordered_at, and merges into `gold.fact_order` on `order_id`, touching only rows that changed.
# MAGIC
# MAGIC In a whole run it waits for `dim_account`, `dim_customer`, `orders`. Run alone, it uses their tables as they are.
# MAGIC
# MAGIC Lakewright rendered this fact from models/facts/fact_order.yml. Make changes there, then deploy.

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
    "fact_order",
    file="models/facts/fact_order.yml",
    kind="fact",
    writes=["gold.fact_order"],
    reads={"gold.dim_account": "dim_account", "silver.orders": "orders", "gold.dim_customer": "dim_customer"},
    needs=["dim_account", "dim_customer", "orders"],
    repeatable=True,
    limits={"table gold.dim_customer": [1, 1]},
    served={
        "primary_key": ["order_id"],
        "foreign_keys": {"customer_key": ["gold.dim_customer", "customer_key"]},
    },
    version="a8366cb8a853",
)
def build__fact_order(step: Step) -> None:
    silver_orders = step.table("silver.orders")
    rows = stage_query(
        step,
        f"""
        SELECT order_id, customer_number, account_key, ordered_at, amount
        FROM {silver_orders}
        """,
        file="models/facts/fact_order.sql",
    )
    target = Target(
        "gold.fact_order",
        load="merge",
        keys=["order_id"],
        description="Orders, each pointing at the customer as they were when they ordered.",
    )
    lookups = [
        Lookup(
            "customer_key",
            table="gold.dim_customer",
            members=Members(
                surrogate_key="customer_key",
                versions=Versions(start="valid_from", end="valid_to", current="is_current"),
            ),
            match={"number": "customer_number"},
            as_of="ordered_at",
            missing="infer",
        ),
    ]
    checks = [
        Check("not_null", columns=["order_id"]),
        Check("not_null", columns=["ordered_at"]),
        Check("expect", condition="amount >= 0", severity="warn"),
        Check(
            "references",
            columns=["account_key"],
            table="gold.dim_account",
            their_columns=["account_key"],
            severity="warn",
        ),
    ]
    load_fact(step, rows, target, lookups, checks)

# COMMAND ----------

result = run_alone("fact_order")

# COMMAND ----------

dbutils.notebook.exit(result)
