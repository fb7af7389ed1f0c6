"""A next-token model's features are linear in the logarithm of the posterior over latent states.

The paper's simulation only probes for the latents. It is rerun here beside its Bayes ceiling, and
a second world, with noisy bits and many tokens, tests the claim itself and the paper's dictionary.
"""
