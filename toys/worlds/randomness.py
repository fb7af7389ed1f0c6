"""NumPy's randomness from a JAX key, for worlds and analyses that run on the host."""

import jax
import numpy as np
from jaxtyping import PRNGKeyArray


def generator_of(key: PRNGKeyArray) -> np.random.Generator:
    """A NumPy generator that is seeded by a JAX key."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))
