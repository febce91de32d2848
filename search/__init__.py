"""Finds words in the stored sessions."""
