"""Small layers, initialised as PyTorch or GPT-2 does, like the papers reproduced here."""

from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread
from toys.models.token_checks import check_ids


def uniform(key: PRNGKeyArray, shape: tuple[int, ...], fan_in: int) -> nnx.Param[Array]:
    """A parameter drawn uniformly within ±1/√fan_in, as PyTorch's linear layers are."""
    bound = fan_in**-0.5
    return nnx.Param(jax.random.uniform(key, shape, minval=-bound, maxval=bound))


def normal(key: PRNGKeyArray, shape: tuple[int, ...], scale: float = 0.02) -> nnx.Param[Array]:
    """A parameter drawn from a normal distribution of that standard deviation."""
    return nnx.Param(scale * jax.random.normal(key, shape))


def dropout(x: Array, rate: float, key: PRNGKeyArray | None) -> Array:
    """Inverted dropout. Without a key, as in evaluation, it does nothing."""
    if key is None or not rate:
        return x
    return jnp.where(jax.random.bernoulli(key, rate, x.shape), 0, x / (1 - rate))


def gelu(x: Array) -> Array:
    """The exact GELU. JAX's own uses erfc, which costs a CPU twice as much."""
    wide = x.astype(jnp.promote_types(x.dtype, jnp.float32))  # or bfloat16 cancels below zero
    return (wide * (0.5 + 0.5 * jax.lax.erf(wide * 0.5**0.5))).astype(x.dtype)


def lookup(
    table: Float[Array, "rows width"], ids: Int[Array, "*batch"]
) -> Float[Array, "*batch width"]:
    """Rows of a small table. The gradient is a matmul, since colliding scatter-adds are slow."""
    check_ids(ids, len(table), "Token ids")
    return _lookup(jnp.asarray(table), ids)


@jax.custom_vjp
def _lookup(table: Array, ids: Array) -> Array:
    return table.at[ids].get(mode="clip")


def _lookup_forward(table: Array, ids: Array) -> tuple[Array, Array]:
    return _lookup(table, ids), jax.nn.one_hot(ids, len(table), dtype=table.dtype)


def _lookup_backward(one_hot: Array, cotangent: Array) -> tuple[Array, None]:
    return jnp.einsum("...r,...w->rw", one_hot, cotangent), None


_lookup.defvjp(_lookup_forward, _lookup_backward)


def add_rows(
    table: Float[Array, "rows width"], ids: Int[Array, " batch"], rows: Float[Array, "batch width"]
) -> Float[Array, "rows width"]:
    """Add values to some rows of a table.

    A scatter-add on a CPU, and a matmul on accelerators, where colliding scatters are slow.
    """
    summed: Array = jax.lax.platform_dependent(
        cpu=lambda: table.at[ids].add(rows),
        default=lambda: table + jax.nn.one_hot(ids, len(table), dtype=rows.dtype).T @ rows,
    )
    return summed


class Linear(nnx.Module):
    """An affine layer with PyTorch's initialisation."""

    def __init__(self, inputs: int, outputs: int, *, key: PRNGKeyArray) -> None:
        weight_key, bias_key = jax.random.split(key)
        self.weight = uniform(weight_key, (inputs, outputs), inputs)
        self.bias = uniform(bias_key, (outputs,), inputs)

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        # As one matrix, or a CPU copies the activations to form the weight's gradient.
        rows, weight = x.reshape(-1, x.shape[-1]), self.weight[...]
        if len(weight) > weight.shape[1]:
            weight = barrier(weight.T).T  # a CPU forms a wide gradient twice as fast as a tall one
        return (rows @ weight + self.bias[...]).reshape(*x.shape[:-1], weight.shape[1])


class Projection(Linear):
    """GPT-2's linear layer: small normal weights, and a bias that starts at zero."""

    def __init__(
        self, inputs: int, outputs: int, *, key: PRNGKeyArray, scale: float = 0.02
    ) -> None:
        self.weight = normal(key, (inputs, outputs), scale)
        self.bias = nnx.Param(jnp.zeros(outputs))


def chain(key: PRNGKeyArray, *sizes: int) -> nnx.List[Linear]:
    """A linear layer between each two neighbouring sizes."""
    keys = jax.random.split(key, len(sizes) - 1)
    return nnx.List([Linear(a, b, key=k) for (a, b), k in zip(pairwise(sizes), keys, strict=True)])


class MLP(nnx.Module):
    """A ReLU network; two sizes make it linear. Sites: `layers.N.pre` and `layers.N.post`."""

    def __init__(self, *sizes: int, key: PRNGKeyArray) -> None:
        self.layers = chain(key, *sizes)

    def __call__(
        self, x: Float[Array, "*batch inputs"], *, sites: Sites = NO_SITES
    ) -> Float[Array, "*batch outputs"]:
        *hidden, last = self.layers
        for index, layer in enumerate(hidden):
            here = sites.within(f"layers.{index}")
            x = here("post", jax.nn.relu(here("pre", layer(x))))
        return sites("output", last(x))


class NormedMLP(nnx.Module):
    """A linear embedding, ReLU layers with batch normalisation, and a head. Site: `features`.

    It keeps no running statistics. To evaluate it, give it every input with its probability.
    """

    def __init__(
        self, inputs: int, width: int, layers: int, outputs: int, *, key: PRNGKeyArray
    ) -> None:
        embed_key, head_key, *keys = jax.random.split(key, 2 + layers)
        self.embed, self.head = (
            Linear(inputs, width, key=embed_key),
            Linear(width, outputs, key=head_key),
        )
        self.weights = nnx.List([uniform(each, (width, width), width) for each in keys])
        self.gains, self.biases = (nnx.Param(jnp.full((layers, width), x)) for x in (1.0, 0.0))

    def __call__(
        self,
        x: Float[Array, "batch inputs"],
        probabilities: Float[Array, " batch"] | None = None,
        *,
        sites: Sites = NO_SITES,
    ) -> Float[Array, "batch outputs"]:
        probabilities = jnp.full(len(x), 1 / len(x)) if probabilities is None else probabilities
        x = self.embed(spread(x))
        for weight, gain, bias in zip(self.weights, self.gains[...], self.biases[...], strict=True):
            x = x @ weight[...]
            x -= probabilities @ x
            x = jax.nn.relu(x * jax.lax.rsqrt(probabilities @ jnp.square(x) + 1e-5) * gain + bias)
        return self.head(sites("features", x))
