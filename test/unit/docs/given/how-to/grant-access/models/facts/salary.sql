SELECT 1 AS employee, 100 AS amount
