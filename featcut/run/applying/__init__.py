"""A saved model on new rows: `predict`, `transform` and `evaluate`."""
