"""PostgreSQL. Nothing here imports psycopg, which only the dialect loads, and only on demand."""
