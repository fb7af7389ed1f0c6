"""Features squeezed into fewer dimensions, and read back by the same weights."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.models.layers import normal
from toys.models.sites import NO_SITES, Sites


class Bottleneck(nnx.Module):
    """ReLU(WᵀWx + b), or the same without the ReLU. Site: `hidden`.

    Examples are columns, since a CPU cannot vectorise over as few as two features.
    """

    def __init__(
        self, features: int, width: int, *, scale: float, relu: bool = True, key: PRNGKeyArray
    ) -> None:
        self.relu = relu
        self.weight = normal(key, (width, features), scale)
        self.bias = nnx.Param(jnp.zeros(features))

    def __call__(
        self, x: Float[Array, "features batch"], *, sites: Sites = NO_SITES
    ) -> Float[Array, "features batch"]:
        output = (
            self.weight[...].T @ sites("hidden", self.weight[...] @ x) + self.bias[...][:, None]
        )
        return jax.nn.relu(output) if self.relu else output
