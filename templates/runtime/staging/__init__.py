"""Gives a step its rows: the forms of a stage, the tables that it reads, and watermarks."""
