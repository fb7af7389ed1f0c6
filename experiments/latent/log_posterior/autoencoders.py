"""The paper's structured sparse autoencoder, and the baselines that are matched to it."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.dictionaries.penalties import keep_largest, nuclear_norm, power_penalty
from toys.analysis.dictionaries.sparse_autoencoder import SparseAutoencoder
from toys.training.job import Context, Job, fit

from .spec import Dictionaries

Kind = Literal["structured", "annealed", "top-k", "batch-top-k"]
Rows = Float[Array, "count width"]
_LAST_POWER, _WARMUP = 0.2, 0.02


class Dictionary(SparseAutoencoder):
    """A structured one adds a second, low-rank, code. The top-k ones keep `active` latents."""

    def __init__(
        self, sample: Rows, latents: int, kind: Kind, active: Any, key: PRNGKeyArray
    ) -> None:
        own_key, key = jax.random.split(key)
        super().__init__(sample, latents, key=own_key)
        self.kind, self.active = kind, nnx.Param(jnp.asarray(active, float))
        if kind == "structured":
            self.second = nnx.Param(0.1 * jax.random.normal(key, self.encoder.shape))
            self.second_bias = nnx.Param(jnp.zeros(latents))

    def parts(self, x: Rows) -> tuple[Array, Array]:
        sparse = super().encode(x)
        active = jax.lax.stop_gradient(self.active[...])
        if self.kind == "structured":
            centred = x / self.unit - self.centre[...]
            return sparse, jax.nn.relu(centred @ self.second[...] + self.second_bias[...])
        if self.kind == "top-k":
            sparse = keep_largest(sparse, jnp.round(active))
        if self.kind == "batch-top-k":
            sparse = keep_largest(sparse.ravel(), jnp.round(active * len(x))).reshape(sparse.shape)
        return sparse, jnp.zeros_like(sparse)

    def encode(self, x: Rows) -> Array:
        return jnp.add(*self.parts(x))


def dictionary_job(s: Dictionaries, kind: Kind, source: str) -> Job:
    """Train one kind on `source`, a job that holds features and their probabilities.

    Baselines get half as many latents again, for as many weights. The annealed one has the same
    penalty, and the top-k ones keep as many latents active as the structured one does.
    """
    latents = s.latents if kind == "structured" else s.latents * 3 // 2
    parents = {"source": source} | ({"structured": "structured"} if "top-k" in kind else {})

    def draw(context: Context, count: int) -> Rows:
        features, probabilities = context.parents["source"]
        return jax.random.choice(context.key, features, (count,), p=probabilities)

    def init(context: Context) -> Dictionary:
        sample = draw(context, 4096)
        active = jnp.zeros(())
        if "structured" in parents:
            code = context.parents["structured"].encode(sample)
            active = jnp.maximum((code > 0).sum(1).mean(), 1)
        return Dictionary(sample, latents, kind, active, jax.random.fold_in(context.key, 1))

    def loss(model: Dictionary, context: Context) -> Array:
        sparse, low_rank = model.parts(x := draw(context, s.batch_size))
        error = jnp.square((model.decode(sparse + low_rank) - x) / model.unit).sum(1).mean()
        if "top-k" in kind:
            return error
        done = context.step / max(s.steps, 1)
        penalty = power_penalty(sparse, 1 - (1 - _LAST_POWER) * done)
        if kind == "structured":
            penalty += s.low_rank_weight * nuclear_norm(low_rank) / float(np.sqrt(s.batch_size))
        return error + jnp.minimum(done / _WARMUP, 1) * float(s.penalty) * penalty

    return fit(init, loss, optax.adam(s.learning_rate), steps=s.steps, parents=parents)
