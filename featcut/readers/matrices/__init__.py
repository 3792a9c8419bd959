"""Matrices of numbers alone, with the names and any annotations beside them."""
