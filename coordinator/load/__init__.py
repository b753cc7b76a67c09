"""The steps that take a world from its plan to a verified, restorable database."""
