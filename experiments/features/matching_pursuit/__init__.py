"""On a tree of features, the usual dictionaries absorb parents into children.

Matching pursuit, which explains an input one atom at a time, does not.
"""
