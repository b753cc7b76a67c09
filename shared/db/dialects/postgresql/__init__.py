"""The servers that speak PostgreSQL's protocol."""
