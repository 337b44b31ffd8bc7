"""Layers that keep skip lists from one call to the next."""
