"""The queries that a scenario adds to the workload: the user's own, and the analytics."""
