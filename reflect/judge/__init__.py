"""The model as judge."""
