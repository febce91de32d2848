"""Sends each effect out once, and decides what notifies."""
