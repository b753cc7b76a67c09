"""What the workers counted, added up."""
