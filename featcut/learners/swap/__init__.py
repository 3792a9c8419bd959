"""The work of `swap` on one training set: stepwise search, or the recipe's random exchanges."""
