keys: [number]
columns: { number: bigint, city: string, state: string }
