"""One pressure window, from its set-up to its verdict."""
