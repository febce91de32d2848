"""The detector of corrections in what the user types."""
