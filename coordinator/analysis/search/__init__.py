"""The steps of a ceiling or a ramp, and what they show."""
