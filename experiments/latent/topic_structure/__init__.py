"""Predicting masked words puts topics into a transformer's embeddings, values and attention.

Each model is one head, with some of its matrices frozen.
"""
