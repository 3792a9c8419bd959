"""What the private folder keeps, so that finished work is not done again."""
