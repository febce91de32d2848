"""Questions across sessions: `summary`, `list` and `export`, and what they cost."""
