SELECT 1 AS account, 'open' AS status, 7 AS customer, DATE'2026-03-05' AS changed_on
