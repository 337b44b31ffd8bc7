"""Attention that users define by scalar functions."""
