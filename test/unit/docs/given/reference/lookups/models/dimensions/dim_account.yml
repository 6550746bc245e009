keys: [id]
surrogate_key: account_key
history: all
