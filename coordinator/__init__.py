"""Decides and records. Starts workers, but never imports them."""
