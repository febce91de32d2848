"""One session's report, page and timeline."""
