"""What the coordinator and the workers agree on. Imports neither."""
