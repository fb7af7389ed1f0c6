"""Encoders trained on a tree's leaves match belief propagation, learning longer ranges in turn.

For each filtering level, one transformer names the root and another fills in a masked leaf. Level 0
is the full tree, and each higher level has shorter correlations.
"""
