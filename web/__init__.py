"""`debriefd ui`: the store and the latest reflection as web pages, one module for each."""
