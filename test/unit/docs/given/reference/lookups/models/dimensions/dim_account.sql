SELECT 1 AS id, 'N' AS branch
