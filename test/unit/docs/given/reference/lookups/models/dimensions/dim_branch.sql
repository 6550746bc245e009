SELECT 'N' AS code, 'North' AS name
