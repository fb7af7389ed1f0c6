"""The smallest models that show an effect: one layer, one head, or a pair of tables."""
