"""The resident process: it follows the transcripts, and writes them up."""
