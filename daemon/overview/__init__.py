"""Questions across sessions, answered from the store's plain tables."""
