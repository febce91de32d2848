"""The user's own rules as checks, and the one engine that judges a hook's call, a transcript and history."""
