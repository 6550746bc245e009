"""How the values of each column type may be spelt, and the check of a column. No Spark."""
