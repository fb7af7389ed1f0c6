"""If co-occurrence depends only on separation, embeddings are circles and open curves.

Nothing is trained: an embedding is a matrix's eigenvectors. Exact symmetry would force the result,
so each seed measures its matrices with noise.
"""
