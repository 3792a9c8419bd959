"""The work of `lasso` on one training set, from `selection.py` down."""
