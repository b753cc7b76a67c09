"""Reads evidence that nobody vouches for, in bounded memory."""
