"""Faults of a project's environment that one session after another runs into."""
