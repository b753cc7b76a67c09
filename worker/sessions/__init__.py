"""Carries a transaction's statements to the server: transports, retry and timing."""
