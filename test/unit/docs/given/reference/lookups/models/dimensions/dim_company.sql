SELECT 1 AS cik, 'Alder' AS name
