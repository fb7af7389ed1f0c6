"""A maze solver's first block turns each listed edge into features, which later blocks act on.

The token that carries an edge is found first, by patching. Heads and a sparse dictionary are then
read at that token, and the dictionary's latents are switched to open and close walls.
"""
