"""Next-token prediction alone gives each latent binary concept one direction.

Two lookup tables learn to predict a token from a context that reveals some of its concepts. They
see only integer ids, so any structure in their vectors comes from the loss.
"""
