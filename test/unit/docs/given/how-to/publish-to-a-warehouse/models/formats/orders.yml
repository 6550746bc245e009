keys: [order_id]
columns: { order_id: int, amount: "decimal(12,2)" }
