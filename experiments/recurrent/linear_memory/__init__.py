"""A linear RNN can keep its whole input in its last state.

In finite precision that takes complex eigenvalues, near the unit circle.
"""
