"""A run's queries: where they go, their check before a window, and the age of their answers."""
