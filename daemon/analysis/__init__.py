"""Session analysis and the error index."""
