"""Saved results in, text and HTML out. Nothing here fits anything."""
