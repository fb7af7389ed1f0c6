"""An RNN with only two ReLU units reproduces Lorenz's attractor.

The signs of those units divide it into three linear regions, which give it a symbolic code.
"""
