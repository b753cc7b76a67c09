"""`tipoc-compare`: one server against another, in pairs of ordinary runs."""
