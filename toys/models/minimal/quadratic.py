"""A two-layer network for a pair of tokens, whose activation is the square."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.layers import dropout, lookup, normal
from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread


class QuadraticNetwork(nnx.Module):
    """W(Ua + Vb)², with no biases. Sites: `first`, which is Ua, and `neurons`.

    `normed` adds batch normalisation after the square, always by the batch's own statistics.
    """

    def __init__(self, tokens: int, width: int, *, normed: bool = False, key: PRNGKeyArray) -> None:
        self.first, self.second, self.readout = (
            normal(each, (tokens, width), 0.5 * (2 * width) ** (-1 / 3))
            for each in jax.random.split(key, 3)
        )
        self.normed = normed
        if normed:
            self.gain, self.shift = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))

    def __call__(
        self,
        pairs: Int[Array, "batch 2"],
        *,
        dropped: float = 0.0,
        key: PRNGKeyArray | None = None,
        sites: Sites = NO_SITES,
    ) -> Float[Array, "batch tokens"]:
        a, b = spread(pairs).T
        summed = sites("first", lookup(self.first[...], a)) + lookup(self.second[...], b)
        neurons = jnp.square(dropout(summed, dropped, key))
        if self.normed:
            neurons = jax.nn.standardize(neurons, 0) * self.gain[...] + self.shift[...]
        return sites("neurons", neurons) @ self.readout[...].T
