keys: [id]
columns: { id: int }
