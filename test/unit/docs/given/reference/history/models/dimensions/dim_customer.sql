SELECT * FROM silver.customer
