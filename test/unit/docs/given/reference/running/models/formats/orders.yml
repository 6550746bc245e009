keys: [id]
columns: { id: int, amount: int, is_paid: boolean }
