"""What differs by server in loading, checking and observing. The rest asks `target.engine`."""
