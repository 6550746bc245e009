SELECT 1 AS store, 100 AS amount
