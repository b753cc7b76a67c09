"""The pressure modes, each a loop over one kind of window."""
