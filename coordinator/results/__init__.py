"""`tipoc-results`: lists, shows, compares and packs finished runs, from their files alone."""
