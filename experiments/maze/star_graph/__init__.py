"""Trained on the next token, a transformer only guesses which arm of a star leads to the goal.

Trained to predict several tokens jointly, it finds that arm.
"""
