"""The databases under test: opening, loading, checking and restoring them."""
