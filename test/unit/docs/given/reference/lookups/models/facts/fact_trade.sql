SELECT 1 AS issuer_cik, 'Alder' AS issuer_name, 1 AS account, DATE'2026-03-05' AS traded_at
