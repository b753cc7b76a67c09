"""Receipts, and the tools that read them."""
