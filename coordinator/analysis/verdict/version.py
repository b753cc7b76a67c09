"""The number of this release's rules, which every run's receipt records."""

# Raise it whenever a rule for a verdict, a ceiling or a comparison changes.
RULES = 3
