"""Compositional vision: sprites with known factors, their captions, and users' own images."""
