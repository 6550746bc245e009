source: silver.customer
keys: [number]
surrogate_key: customer_key
history: [city]
effective_from: modified_at
