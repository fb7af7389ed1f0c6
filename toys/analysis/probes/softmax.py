"""Probes that classify many things at once, such as every square of a board, from one vector.

They train on activations made afresh at each step, so memory does not grow with the data. None has
a bias, so scaling an activation changes no prediction.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.models.layers import normal
from toys.training.job import Context, Job, fit

Activations = Float[Array, "count width"]
Scores = Float[Array, "count classes outputs"]
Directions = Float[Array, "width classes outputs"]
AnyProbe = TypeVar("AnyProbe")


class Examples(NamedTuple):
    """A batch for probes: the activations at each site, their labels, and which rows count."""

    activations: Float[Array, "sites count width"]
    labels: Int[Array, "count outputs"]
    mask: Bool[Array, " count"]


class Probe(nnx.Module):
    """Logistic regression; or, given `hidden` sizes, a ReLU network."""

    def __init__(
        self, width: int, *hidden: int, classes: int, outputs: int, key: PRNGKeyArray
    ) -> None:
        *keys, last_key = jax.random.split(key, len(hidden) + 1)
        sizes = zip(keys, pairwise((width, *hidden)), strict=True)
        self.hidden = nnx.List([normal(k, size, size[0] ** -0.5) for k, size in sizes])
        # Small, because a direction keeps whatever the data never pushes against.
        self.weight = normal(last_key, ((width, *hidden)[-1], classes, outputs), 1e-3)

    def directions(self) -> Directions:
        return self.weight[...]

    def __call__(self, x: Activations) -> Scores:
        for weight in self.hidden:
            x = jax.nn.relu(x @ weight[...])
        return jnp.tensordot(x, self.weight[...], 1)


class LowRankProbe(nnx.Module):
    """A logistic probe whose weights have a limited rank.

    The first class always scores zero, which saves parameters and costs a softmax nothing.
    """

    def __init__(
        self, width: int, rank: int, *, classes: int, outputs: int, key: PRNGKeyArray
    ) -> None:
        down_key, up_key = jax.random.split(key)
        self.down = normal(down_key, (width, rank), width**-0.5)
        self.up = normal(up_key, (rank, classes - 1, outputs), rank**-0.5)

    def directions(self) -> Directions:
        return jnp.pad(jnp.tensordot(self.down[...], self.up[...], 1), ((0, 0), (1, 0), (0, 0)))

    def __call__(self, x: Activations) -> Scores:
        return jnp.tensordot(x, self.directions(), 1)


class TensorProbe(nnx.Module):
    """Scores an output's role vector and a class's filler vector against a matrix read from x.

    One table of roles, (outputs, size), makes it bilinear. Two, such as a board's rows and
    columns, make it trilinear: a role is then the tensor product of one row from each.
    """

    def __init__(
        self, width: int, *tables: tuple[int, int], classes: int, filler: int, key: PRNGKeyArray
    ) -> None:
        binding_key, filler_key, *keys = jax.random.split(key, 2 + len(tables))
        self.tables = nnx.List(
            [normal(k, shape, shape[1] ** -0.5) for k, shape in zip(keys, tables, strict=True)]
        )
        self.fillers = normal(filler_key, (classes, filler), filler**-0.5)
        role = prod(size for _, size in tables)
        self.binding = normal(binding_key, (width, role, filler), width**-0.5)

    def roles(self) -> Float[Array, "outputs role"]:
        return reduce(jnp.kron, (table[...] for table in self.tables))

    def directions(self) -> Directions:
        return jnp.einsum("wrf,or,cf->wco", self.binding[...], self.roles(), self.fillers[...])

    def __call__(self, x: Activations) -> Scores:
        return jnp.tensordot(x, self.directions(), 1)

    def unbind(self, x: Activations) -> Float[Array, "count outputs filler"]:
        """The filler that each role is bound to."""
        return jnp.einsum("nw,wrf,or->nof", x, self.binding[...], self.roles())

    def rebind(self, old: Int[Array, "count outputs"], new: Int[Array, "count outputs"]) -> Array:
        """The least change of x that adds (new filler - old filler) to each role's binding."""
        fillers = self.fillers[...]
        change = jnp.einsum("or,nof->nrf", self.roles(), fillers[new] - fillers[old])
        binding = self.binding[...].reshape(len(self.binding), -1)
        return change.reshape(len(old), -1) @ jnp.linalg.pinv(binding)


def per_site(make: Callable[..., AnyProbe], sites: int, key: PRNGKeyArray) -> AnyProbe:
    """Independent probes stacked on a leading axis, one for each site of `Examples`."""
    return jax.vmap(lambda each: make(key=each))(jax.random.split(key, sites))


def at_site(probes: AnyProbe, site: int | Array) -> AnyProbe:
    """One site's probe, out of a stack of them."""
    probe: AnyProbe = jax.tree.map(lambda leaf: leaf[site], probes)
    return probe


def scores(
    probes: Any, activations: Float[Array, "sites count width"]
) -> Float[Array, "sites count classes outputs"]:
    """The logits that each site's probe gives for that site's activations."""
    return jax.vmap(lambda probe, x: probe(x))(probes, activations)  # type: ignore[no-any-return]


def centred(directions: Directions) -> Directions:
    """Weights without the part that all classes share, which a softmax ignores."""
    return directions - directions.mean(-2, keepdims=True)


def probe_loss(probes: Any, examples: Examples) -> Float[Array, ""]:
    """Cross-entropy, summed over sites and outputs, with each site scaled to unit mean square.

    Unscaled, an untrained network's small activations would be underfitted: a weak control.
    """
    x, labels, mask = examples
    power = jnp.mean(jnp.square(x), (1, 2), keepdims=True, where=mask[:, None])
    logits = scores(probes, x * jax.lax.rsqrt(power + 1e-30))
    # Class by class, since a reduction over so short an axis is slow on a CPU.
    classes = jnp.unstack(logits, axis=2)
    top = jax.lax.stop_gradient(reduce(jnp.maximum, classes))
    total = reduce(jnp.add, (jnp.exp(each - top) for each in classes))
    right = reduce(jnp.add, (each * (labels == c) for c, each in enumerate(classes)))
    return jnp.mean((jnp.log(total) + top - right).sum((0, 2)), where=mask)


def probe_job(
    init: Callable[[Context], Mapping[str, Any]],
    examples: Callable[[Context], Mapping[str, Examples]],
    optimizer: optax.GradientTransformation,
    **options: Any,
) -> Job:
    """Trains named stacks of probes together, so that they share the frozen model's passes."""

    def loss(probes: Mapping[str, Any], context: Context) -> Array:
        with jax.default_matmul_precision("highest"):
            batch = examples(context)
            return reduce(jnp.add, (probe_loss(probes[name], batch[name]) for name in probes))

    return fit(init, loss, optimizer, **options)
