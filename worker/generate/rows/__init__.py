"""The rows of each group of tables."""
