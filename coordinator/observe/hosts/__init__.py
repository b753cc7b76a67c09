"""Watching the servers' machines: this one, and others through their exporters."""
