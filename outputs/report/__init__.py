"""One session's report, as Markdown, JSON and a page."""
