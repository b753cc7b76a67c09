"""Why a window's throughput is what it is."""
