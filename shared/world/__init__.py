"""The securities world: its tables, its scale and the identities in it."""
