"""A margin that is learned instead of sampled."""
