keys: [code]
columns: { code: string }
