"""What a table is: its versions, columns and properties."""
