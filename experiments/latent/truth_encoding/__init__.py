"""If true statements come together, a one-layer model learns the facts and then a truth direction.

There are two models: a one-hot toy with one learned matrix, and a fully trained layer. Each is also
trained with independent truths, without its norm, and on true statements alone.
"""
