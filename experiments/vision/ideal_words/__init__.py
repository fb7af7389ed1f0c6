"""A caption's embedding is nearly a sum of one vector for each of its words: the ideal words.

The paper's theorem ties that to the words being independent given the image. So small image-text
models are trained on captions whose mistakes are more or less dependent. Another never sees some
pairs of colour and shape, and is asked to name them.
"""
