"""Probes that read a whole sequence from one vector."""

from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.layers import MLP


class ParallelProbe(nnx.Module):
    """Predicts every position at once: linearly, or through ReLU layers of the `hidden` sizes."""

    def __init__(
        self, width: int, *hidden: int, positions: int, symbols: int, key: PRNGKeyArray
    ) -> None:
        self.network = MLP(width, *hidden, positions * symbols, key=key)

    def decode(
        self, memory: Float[Array, "batch width"], targets: Int[Array, "batch time"]
    ) -> Float[Array, "batch time symbols"]:
        """Logits for every position. Only the shape of the targets is used."""
        return self.network(memory).reshape(*targets.shape, -1)
