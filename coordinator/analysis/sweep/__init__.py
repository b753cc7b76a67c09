"""A sweep: the order of its trials, and what they show."""
