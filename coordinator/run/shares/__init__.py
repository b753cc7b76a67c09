"""Which worker does what in a window."""
