"""tipoc-monitor: a live, read-only view of a stage."""
