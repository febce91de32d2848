"""The model as judge: which messages are corrections, what caused each, and which belong together."""
