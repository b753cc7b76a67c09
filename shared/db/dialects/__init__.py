"""What differs by server in SQL and in sessions. Both sides use it."""
