"""`log-posterior`'s structured sparse autoencoder, and the baselines that are matched to it."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.dictionaries import SparseAutoencoder
from toys.analysis.sparsity import keep_largest, nuclear_norm, power_penalty
from toys.training.job import Context, Job, fit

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
        sparse, active = super().encode(x), jax.lax.stop_gradient(self.active[...])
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


def dictionary_job(s: Any, kind: Kind, source: str) -> Job:
    """`source` is a job that holds features and their chances. `s` is the experiment's section.

    Baselines get half as many latents again, for as many weights. The annealed one has the same
    penalty, and the top-k ones keep as many latents active as the structured one does.
    """
    latents = s.latents if kind == "structured" else s.latents * 3 // 2
    parents = {"source": source} | ({"structured": "structured"} if "top-k" in kind else {})

    def draw(context: Context, count: int) -> Rows:
        features, chances = context.parents["source"]
        return jax.random.choice(context.key, features, (count,), p=chances)

    def init(context: Context) -> Dictionary:
        sample, active = draw(context, 4096), jnp.zeros(())
        if "structured" in parents:
            active = jnp.maximum(
                (context.parents["structured"].encode(sample) > 0).sum(1).mean(), 1
            )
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
