SELECT floor(year(born) / 10) * 10 AS birth_decade, count(*) AS customers FROM silver.customer GROUP BY ALL
