"""A transformer's weights under TransformerLens's names, and in its shapes."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from toys.models.architecture import Architecture

PerHead = Float[Array, "layers heads width size"]


class NamedWeights:
    """Views of a `Transformer`'s weights as they were trained, with no norm folded into them."""

    architecture: Architecture
    embed: Any
    unembed: Any
    blocks: Any

    @property
    def W_E(self) -> Float[Array, "vocabulary width"]:
        """The token embeddings."""
        return jnp.asarray(self.embed[...])

    @property
    def W_U(self) -> Float[Array, "width vocabulary"]:
        """The unembedding."""
        return jnp.asarray(self.unembed.weight[...])

    @property
    def W_Q(self) -> PerHead:
        """Each head's query weights, as [layer, head, width, head size]."""
        return self._inward(0)

    @property
    def W_K(self) -> PerHead:
        """Each head's key weights, as [layer, head, width, head size]."""
        return self._inward(1)

    @property
    def W_V(self) -> PerHead:
        """Each head's value weights, as [layer, head, width, head size]."""
        return self._inward(2)

    @property
    def W_O(self) -> Float[Array, "layers heads size width"]:
        """Each head's output weights, as [layer, head, head size, width]."""
        shape = self.architecture
        weights = jnp.stack([block.attn.outward.weight[...] for block in self.blocks])
        return weights.reshape(shape.layers, shape.heads, -1, shape.width)

    def _inward(self, part: int) -> PerHead:
        shape = self.architecture
        weights = jnp.stack([block.attn.inward.weight[...] for block in self.blocks])
        split = weights.reshape(shape.layers, shape.width, 3, shape.heads, -1)
        return split[:, :, part].swapaxes(1, 2)
