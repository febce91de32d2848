"""Agents' transcripts, read as agent-neutral events. Of our own code it imports only `core`."""
