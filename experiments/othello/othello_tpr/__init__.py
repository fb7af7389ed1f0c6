"""Othello-GPT's board directions factor into an embedding of the square and one of its state.

A tensor product probe reads the board with far fewer parameters than a direction per square and
state. The authors do not claim that the network itself computes tensor products.
"""
