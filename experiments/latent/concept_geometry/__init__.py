"""Once an unembedding is whitened, concepts are orthogonal directions and categories are vectors.

The papers study large language models. By default ours is two lookup tables, trained on a known
taxonomy. Whatever is held out is a whole meaning, since synonyms learn the same vector.
"""
