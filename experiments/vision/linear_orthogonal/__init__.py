"""If linear probes are to work on unseen combinations, concepts must add up, at right angles.

There are three parts: max-margin probes on a box, the fewest dimensions that hold a grid, and the
geometry of an encoder. A frozen encoder or a file of embeddings takes the last part alone.
"""
