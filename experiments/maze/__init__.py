"""Transformers that solve mazes."""
