"""How few dimensions hold a grid of concepts: a free vector for each combination, and probes."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from toys.training.job import Context, Job, fit

from .spec import FreeVectors, Loss

Fitted = dict[str, Array]


def free_vector_job(s: FreeVectors, loss: Loss, concepts: int, values: int) -> Job:
    """Fits every dimension from 1 up, each on its own. The model is each one's worst accuracy."""
    count, dimensions = min(values**concepts, s.combinations), s.dimensions

    def labels() -> Int[Array, "concepts count"]:
        if count == values**concepts:
            return jnp.indices((values,) * concepts).reshape(concepts, count)
        return jax.random.randint(jax.random.key(0), (concepts, count), 0, values)

    def init(context: Context) -> Fitted:
        vector_key, weight_key = jax.random.split(context.key)
        weights = jax.random.normal(weight_key, (dimensions, concepts * values, dimensions))
        return {
            "vectors": jax.random.normal(vector_key, (dimensions, dimensions, count)),
            "weights": weights / jnp.sqrt(1 + jnp.arange(dimensions))[:, None, None],
            "biases": jnp.zeros((dimensions, concepts * values, 1)),
        }

    def logits(one: Fitted, used: Array) -> Float[Array, "concepts values count"]:
        flat = (one["weights"] * used) @ one["vectors"] + one["biases"]
        return flat.reshape(concepts, values, count)

    def total_loss(fitted: Fitted, context: Context) -> Array:
        target = jax.nn.one_hot(labels(), values, axis=1)

        @jax.checkpoint  # so that only one dimension's logits are held at a time
        def of_one(pair: tuple[Fitted, Array]) -> Array:
            scores = logits(*pair)
            if loss == "softmax":
                return jnp.sum(jax.nn.logsumexp(scores, 1) - (scores * target).sum(1)) / count
            return jnp.sum(jax.nn.softplus(scores) - scores * target) / (count * values)

        return jnp.sum(jax.lax.map(of_one, (fitted, jnp.tri(dimensions))))

    def worst_accuracy(pair: tuple[Fitted, Array]) -> Array:
        scores = logits(*pair)
        if loss == "softmax":
            return (scores.argmax(1) == labels()).mean(1).min()
        # One against the rest: the true value must be the only one that is on.
        target = jax.nn.one_hot(labels(), values, axis=1, dtype=bool)
        return ((scores > 0) == target).all(1).mean(1).min()

    def accuracies(state: dict[str, Fitted]) -> Array:
        return jnp.asarray(jax.lax.map(worst_accuracy, (state["model"], jnp.tri(dimensions))))

    optimizer = optax.adam(optax.cosine_decay_schedule(s.learning_rate, max(s.steps, 1)))
    return replace(fit(init, total_loss, optimizer, steps=s.steps), model=accuracies)
