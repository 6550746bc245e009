"""Work beside the graph: rollback, maintain, clean and scenario tests."""
