"""Small GRUs store a sequence by magnitude, like an onion's layers; wide ones use subspaces.

A GRU learns to copy. An edit then tries to repair its memory of a corrupted input: either by
swapping learned linear subspaces (DAS), or by adding a vector scaled by position (the onion edit).
"""
