"""The summary and the list of sessions."""
