"""Leases, and the sockets and processes that carry them."""
