"""The resident process and its service, and what `status`, `doctor` and `demo` do."""
