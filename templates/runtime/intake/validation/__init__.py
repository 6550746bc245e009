"""What an executor does with one file: reads it, checks its values and gives a verdict. No Spark."""
