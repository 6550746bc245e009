tags: [supplier]
keys: [id]
columns: { id: int }
