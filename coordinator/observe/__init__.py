"""Watching the server during a window, and asking for its plans afterwards."""
