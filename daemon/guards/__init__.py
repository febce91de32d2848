"""Guards on disk, in the hook, over history and as drafts."""
