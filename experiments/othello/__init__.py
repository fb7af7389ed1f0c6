"""Transformers that predict Othello moves."""
