"""Judges an attempt from its files alone."""
