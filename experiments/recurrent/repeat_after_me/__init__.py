"""A transformer copies by looking up n-grams, so it copies longer strings than it saw.

A recurrent network must hold the string in its state, and does not.
"""
