"""Errors, units, and facts about this machine and this build."""
