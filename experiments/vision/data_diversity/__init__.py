"""A network names unseen pairs of concepts once it has seen many pairs, not many images.

Of the n x n pairs, k in each row are trained on. One network is trained for each n, k and number
of images. A frozen encoder is given linear probes in their place.
"""
