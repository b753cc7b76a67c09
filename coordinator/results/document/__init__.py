"""One document for a whole proof of concept, from runs and comparisons of any attempts."""
