"""The four stages, each a short list of steps."""
