"""Sparse autoencoders of any site of any model, trained on activations made afresh at each step."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.batching import total
from toys.errors import InputError
from toys.training.job import Context, Job, fit

Activations = Float[Array, "*batch width"]
Latents = Float[Array, "*batch latents"]


class SparseAutoencoder(nnx.Module):
    """ReLU latents, of which `top_k` keeps only the largest. Its atoms have unit length.

    `sample` sets the centre, and a scale that makes a penalty mean the same at any site. To splice
    the reconstruction in, give the autoencoder to `observe` as the site's edit.
    """

    def __init__(
        self,
        sample: Float[Array, "count width"],
        latents: int,
        *,
        top_k: int | None = None,
        key: PRNGKeyArray,
    ) -> None:
        if top_k is not None and not 1 <= top_k <= latents:
            raise InputError(f"top_k must be from 1 to the {latents} latents, not {top_k}.")
        self.top_k = top_k
        self.scale = nnx.Param(jnp.sqrt(sample.var(0).sum() + 1e-30))
        self.centre = nnx.Param(sample.mean(0) / self.scale[...])
        self.decoder = nnx.Param(jax.random.normal(key, (latents, sample.shape[1])))
        self.decoder[...] = self.atoms
        self.encoder = nnx.Param(self.atoms.T)
        self.bias = nnx.Param(jnp.zeros(latents))

    @property
    def atoms(self) -> Float[Array, "latents width"]:
        decoder = self.decoder[...]
        return jnp.divide(decoder, jnp.linalg.norm(decoder, axis=1, keepdims=True))

    @property
    def unit(self) -> Float[Array, ""]:
        """The sample's root-mean-square distance from its mean. Latents are in this unit."""
        return jax.lax.stop_gradient(self.scale[...])

    def encode(self, x: Activations) -> Latents:
        latents = jax.nn.relu(
            (x / self.unit - self.centre[...]) @ self.encoder[...] + self.bias[...]
        )
        if self.top_k is None:
            return latents
        least = jax.lax.top_k(jax.lax.stop_gradient(latents), self.top_k)[0][..., -1:]
        return jnp.where(latents >= least, latents, 0)

    def decode(self, latents: Latents) -> Activations:
        return (latents @ self.atoms + self.centre[...]) * self.unit

    def __call__(self, x: Activations) -> Activations:
        return self.decode(self.encode(x))


def dictionary_job(
    activations: Callable[[Context], Float[Array, "count width"]],
    optimizer: optax.GradientTransformation,
    *,
    latents: int,
    top_k: int | None = None,
    penalty: float = 0.0,
    **options: Any,
) -> Job:
    """Minimise the unexplained fraction of variance, plus `penalty` times the latents' L1 norm.

    The optimiser should have no weight decay, which would shrink the scale.
    """

    def init(context: Context) -> SparseAutoencoder:
        sample_key, key = jax.random.split(context.key)
        sample = activations(context._replace(key=sample_key))
        return SparseAutoencoder(sample, latents, top_k=top_k, key=key)

    def loss(model: SparseAutoencoder, context: Context) -> Array:
        with jax.default_matmul_precision("highest"):
            code = model.encode(x := activations(context))
            error = jnp.square((model.decode(code) - x) / model.unit).sum(-1)
        return jnp.mean(error + penalty * code.sum(-1))

    return fit(init, loss, optimizer, **options)


class Quality(NamedTuple):
    """How well a sparse autoencoder reconstructs, and how sparsely."""

    explained_variance: float  # about the mean, so that copying a large offset earns nothing
    active: float  # latents per activation
    dead: float  # the fraction of latents that are never active


def quality(model: SparseAutoencoder, batches: Iterable[Float[Array, "*count width"]]) -> Quality:
    """Measure a sparse autoencoder's explained variance, active latents and dead fraction."""

    def sums(batch: Array) -> tuple[Any, ...]:
        batch = batch.reshape(-1, batch.shape[-1])
        code, x = model.encode(batch), np.asarray(batch, float)
        parts = x, np.square(x), np.square(np.asarray(model.decode(code)) - x), np.asarray(code) > 0
        return len(x), *(part.sum(0) for part in parts)

    count, *summed = total(sums, batches)
    mean, square, error, firing = (each / count for each in summed)
    return Quality(1 - error.sum() / (square - mean**2).sum(), firing.sum(), np.mean(firing == 0))
