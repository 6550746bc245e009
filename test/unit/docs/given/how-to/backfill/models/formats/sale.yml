load: append
columns: { sold_at: date, store: string, amount: int }
