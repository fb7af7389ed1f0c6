"""Dictionaries that are held to a sparsity in other ways than by a fixed penalty.

Each has `atoms`, `encode` and `decode`. `targeted_job` trains any of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.dictionaries.penalties import keep_largest
from toys.models.layers import normal
from toys.training.job import Context, Job, Metrics

Inputs = Float[Array, "count width"]
Latents = Float[Array, "count latents"]


class MatchingPursuit(nnx.Module):
    """Takes the best atom out of the residual, until that is small or no new atom is used."""

    def __init__(
        self, width: int, latents: int, *, rounds: int, tolerance: float, key: PRNGKeyArray
    ) -> None:
        atoms = jax.random.normal(key, (latents, width))
        self.atoms = nnx.Param(atoms / jnp.linalg.norm(atoms, axis=1, keepdims=True))
        self.rounds, self.tolerance = rounds, tolerance

    def pursue(self, x: Inputs) -> tuple[Latents, Array]:
        """The latents, and whether each input was still unfinished after the last round."""
        atoms = self.atoms[...]

        # Examples are columns, so that a CPU finds every example's best atom at once.
        def take(state: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
            code, residual, going = state
            scores = atoms @ residual
            ranked = jax.lax.stop_gradient(scores)
            best = (ranked == ranked.max(0)) & (ranked > 0) & going
            taken = jnp.where(best, scores, 0)
            residual -= atoms.T @ taken
            going = (best & (code == 0)).any(0) & (jnp.square(residual).sum(0) >= self.tolerance**2)
            return (code + taken, residual, going), None

        start: tuple[Array, ...] = jnp.zeros((len(atoms), len(x))), x.T, jnp.ones(len(x), bool)
        code, _, going = jax.lax.scan(take, start, length=self.rounds)[0]
        return code.T, going

    def encode(self, x: Inputs) -> Latents:
        return self.pursue(x)[0]

    def decode(self, latents: Latents) -> Inputs:
        return jnp.matmul(latents, self.atoms[...])


class FreeNormAutoencoder(nnx.Module):
    """An untied encoder and decoder with biases. It scales its inputs to a mean norm of √width."""

    def __init__(self, sample: Inputs, latents: int, *, key: PRNGKeyArray) -> None:
        width = sample.shape[1]
        self.scale = nnx.Param(width**0.5 / jnp.linalg.norm(sample, axis=1).mean())
        self.encoder = normal(key, (width, latents), width**-0.5)
        self.atoms = nnx.Param(0.1 * (self.encoder / jnp.linalg.norm(self.encoder[...], axis=0)).T)
        self.bias, self.offset = nnx.Param(jnp.zeros(latents)), nnx.Param(jnp.zeros(width))
        self.threshold = nnx.Param(jnp.zeros(()))  # stands in for the batch, after batch top-k

    @property
    def unit(self) -> Array:
        return jnp.reciprocal(jax.lax.stop_gradient(self.scale[...]))

    def activations(self, x: Inputs) -> Latents:
        return jax.nn.relu(x / self.unit @ self.encoder[...] + self.bias[...])

    def encode(self, x: Inputs) -> Latents:
        return jnp.where((code := self.activations(x)) > self.threshold[...], code, 0)

    def decode(self, latents: Float[Array, "*count latents"]) -> Float[Array, "*count width"]:
        return jnp.add(latents @ self.atoms[...], self.offset[...]) * self.unit

    def error(self, latents: Float[Array, "*count latents"], x: Inputs) -> Array:
        return jnp.square((self.decode(latents) - x) / self.unit).sum(-1).mean()


class Objective(NamedTuple):
    """A loss that steers itself. It gives its value and its next `controls`."""

    loss: Callable[[Any, Any, Inputs, Context], tuple[Array, Any]]
    controls: Any = ()
    finish: Callable[[Any, Any], Any] = lambda model, controls: model


def reconstruction() -> Objective:
    """The squared reconstruction error alone, for a model that is sparse by construction."""

    def loss(model: MatchingPursuit, _: Any, x: Inputs, context: Context) -> tuple[Array, Any]:
        return jnp.square(model.decode(model.encode(x)) - x).sum(1).mean(), ()

    return Objective(loss)


def steered_l1(
    latents: int, *, active: float, penalty: float, ramp: int, gain: float, prefixes: int = 1
) -> Objective:
    """The L1 weight rises to `penalty` over `ramp` steps, and then seeks `active` latents an input.

    With more `prefixes` it is Matryoshka's loss: the strongest few latents must also work alone.
    """

    def loss(
        model: FreeNormAutoencoder, controls: Any, x: Inputs, context: Context
    ) -> tuple[Array, Any]:
        weight, strengths = controls
        code, norms = model.activations(x), jnp.linalg.norm(model.atoms[...], axis=1)
        kept = code
        if prefixes > 1:
            probabilities = jnp.diff(jnp.sqrt(jnp.arange(latents)))
            drawn = 1 + jax.random.choice(
                context.key, latents - 1, (prefixes - 1,), False, probabilities
            )
            ranks = jnp.argsort(jnp.argsort(strengths, descending=True))
            kept = code * (ranks < jnp.append(drawn, latents)[:, None, None])
        sparsity = jnp.minimum((context.step + 1) / max(ramp, 1), 1) * (kept @ norms).mean()
        change = gain * jnp.sign((code > 0).sum(1).mean() - active) * (context.step >= ramp)
        strengths += 0.05 * (jnp.square(code * norms).mean(0) - strengths)
        return model.error(kept, x) + weight * sparsity, (weight * (1 + change), strengths)

    return Objective(loss, (penalty, jnp.zeros(latents)))


def batch_top_k(*, active: float, at_first: float, steps: int) -> Objective:
    """Keeps a batch's largest activations: `at_first` an input for `steps`, and then `active`."""

    def loss(
        model: FreeNormAutoencoder, threshold: Array, x: Inputs, context: Context
    ) -> tuple[Array, Any]:
        count = jnp.where(context.step < steps, round(at_first * len(x)), round(active * len(x)))
        code = keep_largest(model.activations(x).ravel(), count).reshape(len(x), -1)
        least = jnp.min(code, where=code > 0, initial=code.max())
        return model.error(code, x), threshold + 0.01 * (least - threshold)

    def finish(model: FreeNormAutoencoder, threshold: Array) -> FreeNormAutoencoder:
        model = nnx.clone(model)
        model.threshold[...] = threshold
        return model

    return Objective(loss, 0.0, finish)


def targeted_job(
    make: Callable[[Inputs, PRNGKeyArray], MatchingPursuit | FreeNormAutoencoder],
    objective: Objective,
    inputs: Callable[[Context], Inputs],
    optimizer: optax.GradientTransformation,
    **options: Any,
) -> Job:
    """The job that trains a dictionary. `make` builds it from a batch of inputs and a key."""

    def split(context: Context) -> tuple[Inputs, Context]:
        batch_key, key = jax.random.split(context.key)
        return inputs(context._replace(key=batch_key)), context._replace(key=key)

    def init(context: Context) -> dict[str, Any]:
        x, context = split(context)
        model = make(x, context.key)
        return {"model": model, "controls": objective.controls, "optimizer": optimizer.init(model)}

    def step(state: dict[str, Any], context: Context) -> tuple[dict[str, Any], Metrics]:
        with jax.default_matmul_precision("highest"):
            (value, controls), gradient = jax.value_and_grad(objective.loss, has_aux=True)(
                state["model"], state["controls"], *split(context)
            )
        updates, moments = optimizer.update(gradient, state["optimizer"])
        model = optax.apply_updates(state["model"], updates)
        return {"model": model, "controls": controls, "optimizer": moments}, {"loss": value}

    def finish(state: dict[str, Any]) -> Any:
        return objective.finish(state["model"], state["controls"])

    return Job(init=init, step=step, model=finish, **options)
