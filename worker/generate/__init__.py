"""Turns a generation unit into rows, CSV and stored objects."""
