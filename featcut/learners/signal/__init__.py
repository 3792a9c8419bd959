"""Whether a training set has any signal."""
