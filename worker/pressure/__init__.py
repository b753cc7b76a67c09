"""A worker in a pressure window: its loop, its leased ranges and its tallies."""
