keys: [code]
surrogate_key: branch_key
