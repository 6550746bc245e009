keys: [number]
surrogate_key: customer_key
history: [tier]
effective_from: modified_at
