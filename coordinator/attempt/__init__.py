"""An attempt's folder, and the environment in which a stage works on it."""
