"""A run for every combination of some settings, and the claims drawn against them."""
