"""The monitor's full screen."""
