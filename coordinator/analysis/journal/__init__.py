"""What follows from a run's journal."""
