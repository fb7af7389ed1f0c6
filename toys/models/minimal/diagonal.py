"""A linear recurrent network with a diagonal matrix, whose eigenvalues may be complex."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Complex, Float
from numpy.typing import ArrayLike

from toys.models.sites import NO_SITES, Sites


class DiagonalRNN(nnx.Module):
    """h ← λh + x for each eigenvalue λ, from h = 0. Site: `states`, as [batch, time, 2 units].

    A state is its real parts and then its imaginary parts.
    """

    def __init__(self, eigenvalues: Complex[np.ndarray, " units"]) -> None:
        parts = np.stack([eigenvalues.real, eigenvalues.imag]).astype(np.float32)
        self.parts = nnx.Param(jnp.asarray(parts))

    @property
    def eigenvalues(self) -> Complex[np.ndarray, " units"]:
        real, imaginary = np.asarray(self.parts[...], float)
        return np.asarray(real + 1j * imaginary)

    def __call__(
        self, inputs: ArrayLike, *, sites: Sites = NO_SITES
    ) -> Float[Array, "batch 2*units"]:
        """The last state, for sequences of numbers as [batch, time]."""
        inputs, (a, b) = jnp.atleast_2d(jnp.asarray(inputs)), self.parts[...]

        def step(state: Array, x: Array) -> tuple[Array, Array]:
            real, imaginary = jnp.split(state, 2, 1)
            state = jnp.hstack([a * real - b * imaginary + x[:, None], a * imaginary + b * real])
            return state, state

        states = jax.lax.scan(step, jnp.zeros((len(inputs), 2 * len(a))), inputs.T)[1]
        return sites("states", states.swapaxes(0, 1))[:, -1]

    def vandermonde(self, length: int) -> Float[np.ndarray, "2*units length"]:
        """The matrix that takes a sequence to its last state, in double precision."""
        powers = np.vander(self.eigenvalues, length)
        return np.vstack([powers.real, powers.imag])
