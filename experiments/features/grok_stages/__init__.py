"""A two-layer network needs about M ln M of the M² examples to learn addition modulo M.

It first fits them with random features. Weight decay then sends back a gradient that builds others.
"""
