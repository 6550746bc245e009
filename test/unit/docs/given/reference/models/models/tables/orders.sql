SELECT DATE'2026-03-01' AS ordered_at, 12 AS amount
