"""Whether a window passed, and what to beware of."""
