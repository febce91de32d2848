"""The reflection report."""
