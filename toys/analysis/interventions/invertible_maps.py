"""Invertible maps of a site, and interchange interventions in their coordinates."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from toys.models.layers import MLP, normal

States = Float[Array, "*batch width"]


def cayley(generator: Float[Array, "width width"]) -> Float[Array, "width width"]:
    """The Cayley transform of a matrix's skew-symmetric part, which is always orthogonal."""
    skew = (generator - generator.T) / 2
    identity = jnp.eye(len(skew))
    rotation: Array = jnp.linalg.solve(identity + skew, identity - skew)
    return rotation


class Rotation(nnx.Module):
    """A learned orthogonal map, which is the linear alignment map of DAS."""

    def __init__(self, width: int, *, key: PRNGKeyArray) -> None:
        self.generator = normal(key, (width, width), width**-0.5)

    def __call__(self, x: States) -> States:
        return x @ cayley(self.generator[...])

    def inverse(self, y: States) -> States:
        return y @ cayley(self.generator[...]).T


class RevNet(nnx.Module):
    """Each block adds a ReLU network of one half of the coordinates to the other, and then back."""

    def __init__(self, width: int, blocks: int, hidden: int, *, key: PRNGKeyArray) -> None:
        keys, half = jax.random.split(key, 2 * blocks), width // 2
        self.networks = jax.vmap(lambda each: MLP(half, hidden, half, key=each))(keys)

    def __call__(self, x: States) -> States:
        def couple(halves: tuple[Array, Array], network: MLP) -> tuple[tuple[Array, Array], None]:
            return (halves[1], halves[0] + network(halves[1])), None

        return jnp.concatenate(jax.lax.scan(couple, _halves(x), self.networks)[0], -1)

    def inverse(self, y: States) -> States:
        def undo(halves: tuple[Array, Array], network: MLP) -> tuple[tuple[Array, Array], None]:
            return (halves[1] - network(halves[0]), halves[0]), None

        return jnp.concatenate(jax.lax.scan(undo, _halves(y), self.networks, reverse=True)[0], -1)


def _halves(x: States) -> tuple[Array, Array]:
    first, second = jnp.split(x, 2, -1)
    return first, second


def interchange(
    bijection: Rotation | RevNet,
    base: Float[Array, "batch width"],
    sources: Float[Array, "variables batch width"],
    swapped: Bool[Array, "variables batch"],
    size: Array | int,
) -> Float[Array, "batch width"]:
    """`base`, with each swapped variable from its own source. Variables own `size` coordinates."""
    mixed, *others = bijection(jnp.concatenate([base[None], sources]))
    owner = jnp.arange(base.shape[1]) // size
    for variable, source in enumerate(others):
        mixed = jnp.where(swapped[variable, :, None] & (owner == variable), source, mixed)
    return bijection.inverse(mixed)
