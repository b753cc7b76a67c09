"""The scenario file: its keys, their meaning and how they are read."""
