"""The checks of one run and its windows."""
