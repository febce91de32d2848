"""Rendering and delivery, one module per output."""
