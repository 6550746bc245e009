"""Finds erased people in landed files, and takes them out of those, their reports and the quarantine."""
