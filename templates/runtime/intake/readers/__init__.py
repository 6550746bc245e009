"""One reader for each file type, which turns a file into blocks of rows. No Spark."""
