"""Sessions on PostgreSQL, over libpq."""
