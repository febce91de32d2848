"""The reflection log's format, and the reflection report."""
