"""Typed receipts, journals and snapshots, and their files. A field's name is its JSON key."""
