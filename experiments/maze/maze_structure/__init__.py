"""A transformer that solves mazes holds the whole maze at one token, and lays its cells out.

Probes read the walls from single tokens, cell embeddings are compared with the grid, and heads are
searched for attention to the cells that can come next.
"""
