"""The user's own rules as checks: in the hook, over history and as drafts."""
