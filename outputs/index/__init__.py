"""The error index, and the result of `analyze`."""
