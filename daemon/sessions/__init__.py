"""Finds a session and loads it, and says which sessions are not to be kept."""
