"""Reads the transcripts into the store, writes sessions up, and loads one from the store."""
