"""Sparse autoencoders and matching pursuit, their penalties, and reading their features."""
