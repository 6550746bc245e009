keys: [cik]
surrogate_key: company_key
history: all
