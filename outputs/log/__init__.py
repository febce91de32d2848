"""The reflection log."""
