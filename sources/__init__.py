"""Agents' transcripts, read as agent-neutral events. Imports nothing else of ours."""
