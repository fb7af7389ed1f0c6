"""An LSTM can count, because its cell is unbounded, and a GRU cannot.

Trained on aⁿbⁿ, an LSTM gives one unit to the count and handles far longer strings than it saw.
"""
