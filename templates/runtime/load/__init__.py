"""Puts rows into a table: append, replace and merge, each in one commit."""
