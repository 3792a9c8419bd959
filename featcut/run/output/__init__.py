"""What a run leaves: its files, and the saved model."""
