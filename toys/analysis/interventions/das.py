"""Distributed alignment search: learn which subspace of a state holds which variable."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from toys.analysis.interventions.invertible_maps import cayley

States = Float[Array, "batch width"]

# The assignment's logits are stored divided by this, so that under Adam they can settle within the
# few thousand steps that the rotation needs.
_LOGIT_GAIN = 10.0


class Alignment(nnx.Module):
    """A rotation, and a choice of one variable, or none, for each rotated coordinate."""

    def __init__(self, width: int, variables: int, *, key: PRNGKeyArray) -> None:
        self.generator = nnx.Param(jnp.zeros((width, width)))
        self.choice = nnx.Param(0.01 / _LOGIT_GAIN * jax.random.normal(key, (width, variables + 1)))

    def rotation(self) -> Float[Array, "width width"]:
        return cayley(self.generator[...])

    def assignment(self, key: PRNGKeyArray | None = None) -> Float[Array, "width variables"]:
        """One-hot rows, or zeros for no variable. A key draws them, by straight-through Gumbel."""
        logits = _LOGIT_GAIN * self.choice[...]
        if key is not None:
            logits += jax.random.gumbel(key, logits.shape)
        soft = jax.nn.softmax(logits)
        hard = jax.nn.one_hot(logits.argmax(-1), logits.shape[-1])
        return (hard + (soft - jax.lax.stop_gradient(soft)))[:, :-1]

    def swap(
        self,
        base: States,
        source: States,
        variables: Bool[Array, "batch variables"],
        key: PRNGKeyArray | None = None,
    ) -> States:
        """`base`, with the subspaces of the given variables taken from `source`."""
        rotation = self.rotation()
        taken = variables.astype(base.dtype) @ self.assignment(key).T
        return base + (taken * ((source - base) @ rotation.T)) @ rotation

    def greed(self) -> Float[Array, ""]:
        """A penalty that leaves a coordinate to no variable unless one needs it."""
        logits = _LOGIT_GAIN * self.choice[...]
        return logits[:, :-1].mean() - logits[:, -1].mean()
