"""Numerical kernels on a few standardised columns, shaped (columns, rows)."""
