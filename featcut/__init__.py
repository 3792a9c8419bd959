"""Find the few named columns of a very wide table that predict an outcome."""
