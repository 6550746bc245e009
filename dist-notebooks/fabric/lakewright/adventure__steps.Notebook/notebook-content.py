# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # Steps
# 
# The same functions as in each entity's own notebook, gathered so that one session can run them side by side.
# Running this notebook only declares them. To read or run one step, open its own notebook.

# CELL ********************

@lakewright_step(
    "account_totals",
    file="models/tables/account_totals.sql",
    kind="table",
    writes=["gold.account_totals", "stage.account_totals"],
    reads={"silver.orders": "orders", "gold.dim_account": "dim_account"},
    needs=["dim_account", "orders"],
    variables=["large_order"],
    repeatable=True,
    version="a936de692551",
)
def build__account_totals(step: Step) -> None:
    large_order = sql_literal(step.var("large_order"))
    target_table = sql_text(step.table("gold.account_totals")).replace("`", "")
    silver_orders = step.table("silver.orders")
    gold_dim_account = step.table("gold.dim_account")
    rows = stage_table(
        step,
        f"""
        SELECT
          a.account_name,
          count(*) AS orders,
          count_if(o.amount >= {large_order}) AS large_orders,
          sum(o.amount) AS amount,
          '{target_table}' AS report_table
        FROM {silver_orders} AS o
        JOIN {gold_dim_account} AS a ON a.account_key = o.account_key
        GROUP BY a.account_name
        """,
        source="stage.account_totals",
        file="models/tables/account_totals.sql",
        line=3,
    )
    target = Target("gold.account_totals", load="replace")
    load_rows(step, rows, target)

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

@lakewright_step(
    "dim_account",
    file="models/dimensions/dim_account.yml",
    kind="dimension",
    writes=["gold.dim_account", "stage.dim_account"],
    reads={"db_silver.dimaccount": "dimaccount"},
    needs=["dimaccount"],
    repeatable=True,
    version="124dcb4ba700",
)
def build__dim_account(step: Step) -> None:
    db_silver_dimaccount = step.table("db_silver.dimaccount")
    last_modified_at = watermark(step, "gold.dim_account", "modified_at")
    rows = stage_view(
        step,
        f"""
        SELECT account_key, account_name, account_type, modified_at
        FROM {db_silver_dimaccount}
        WHERE modified_at >= {last_modified_at}
        """,
        source="stage.dim_account",
        file="models/dimensions/dim_account.sql",
        line=2,
    )
    target = Target(
        "gold.dim_account",
        load="merge",
        keys=["account_key"],
        description="One row per account. Each run loads only the accounts that changed since the last.",
    )
    load_rows(step, rows, target)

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

@lakewright_step(
    "product",
    file="models/formats/product.yml",
    kind="format",
    writes=["silver.product"],
    version="5f19dd7cc83a",
)
def build__product(step: Step) -> None:
    columns = [
        FileColumn("ProductID", "int", nullable=False),
        FileColumn("Name", "string"),
        FileColumn("ProductNumber", "string"),
        FileColumn("MakeFlag", "boolean"),
        FileColumn("FinishedGoodsFlag", "boolean"),
        FileColumn("Color", "string"),
        FileColumn("SafetyStockLevel", "smallint"),
    ]
    files = FileFormat(
        LandingPattern("landing/product*", folder="landing", regex="landing/product[^/]*(?:[.]gz)?"),
        columns,
        type="excel",
        dialect=ExcelDialect(),
    )
    target = Target("silver.product", load="replace")
    load_files(step, files, target)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# CELL ********************

@lakewright_step(
    "product_purchase_consolidate",
    file="models/tables/product_purchase_consolidate.sql",
    kind="table",
    writes=["gold.product_purchase_consolidate"],
    reads={"silver.purchase": "purchase", "silver.product": "product"},
    needs=["product", "purchase"],
    repeatable=True,
    version="1ad8519eb152",
)
def build__product_purchase_consolidate(step: Step) -> None:
    silver_purchase = step.table("silver.purchase")
    silver_product = step.table("silver.product")
    rows = stage_query(
        step,
        f"""
        SELECT
          detail.ModifiedDate,
          detail.ProductID,
          product.ProductNumber,
          product.MakeFlag,
          product.FinishedGoodsFlag,
          coalesce(product.Color, 'No Values/Unknow') AS Color,
          product.SafetyStockLevel,
          sum(detail.UnitPrice) AS UnitPrice,
          sum(detail.OrderQty) AS OrderQty,
          sum(detail.StockedQty) AS StockedQty
        FROM {silver_purchase} AS detail
        JOIN {silver_product} AS product ON product.ProductID = detail.ProductID
        GROUP BY
          detail.ModifiedDate,
          detail.ProductID,
          product.ProductNumber,
          product.MakeFlag,
          product.FinishedGoodsFlag,
          product.Color,
          product.SafetyStockLevel
        """,
        file="models/tables/product_purchase_consolidate.sql",
    )
    target = Target("gold.product_purchase_consolidate", load="replace")
    load_rows(step, rows, target)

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

@lakewright_step(
    "state_summary",
    file="models/tables/state_summary.yml",
    kind="table",
    writes=["gold.state_summary", "stage.state_summary"],
    needs=["customer"],
    version="4f42be2916cb",
)
def build__state_summary(step: Step) -> None:
    rows = stage_notebook(
        step,
        "stages/stage_state_summary",
        source="stage.state_summary",
        target="gold.state_summary",
        file="models/tables/state_summary.py",
    )
    target = Target(
        "gold.state_summary",
        load="merge",
        keys=["state"],
        description="Customers per state. Its stage is a PySpark notebook.",
    )
    load_rows(step, rows, target)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }
