"""Connections, their set-up, and digests in SQL."""
