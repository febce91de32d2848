"""Whether a session is at work, or needs its user."""
