"""A network can learn modular addition and memorise wrong labels, with other neurons for each.

Weight decay, batch normalisation or pruning then removes the memorised part.
"""
