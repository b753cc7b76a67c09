"""The world between windows."""
