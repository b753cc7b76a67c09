"""The live page of `tipoc-monitor --web`."""
