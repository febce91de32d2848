"""The one engine that judges a hook's call, a transcript and history."""
