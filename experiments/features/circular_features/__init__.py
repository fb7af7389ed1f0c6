"""Some features are circles, which no one direction holds. They can be scored, found and edited.

By default all three are tried where the truth is known. A real language model gets the first alone.
"""
