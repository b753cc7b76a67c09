"""Consistency checks, run as SQL in the server."""
