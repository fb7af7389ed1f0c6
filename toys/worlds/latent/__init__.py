"""Latent-variable worlds for next-token models, each with its exact posterior."""
