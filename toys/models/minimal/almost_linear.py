"""A recurrent network that is linear but for a few ReLU units, to model a dynamical system."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.layers import normal, uniform
from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread

State = Float[Array, "*batch units"]


class AlmostLinearRNN(nnx.Module):
    """z ← az + Wφ(z) + h, where φ is a ReLU on the last `rectified` units and leaves the others.

    The first `observed` units are the prediction. Site: `states`, as [batch, time, units].
    """

    def __init__(
        self, observed: int, units: int, rectified: Int[Array, ""] | int, *, key: PRNGKeyArray
    ) -> None:
        diagonal_key, weight_key, lift_key = jax.random.split(key, 3)
        noise = jax.random.normal(diagonal_key, (units, units))
        positive = noise.T @ noise / units + jnp.eye(units)
        self.diagonal = nnx.Param(jnp.diag(positive) / _largest_eigenvalue(positive))
        self.weight = normal(weight_key, (units, units), 0.01)  # [from, to]
        self.bias = nnx.Param(jnp.zeros(units))
        self.lift = uniform(lift_key, (observed, units - observed), observed)
        # An array, so that networks that differ only in this share a compiled program.
        self.is_rectified = nnx.Variable(jnp.arange(units) >= units - rectified)

    def start(self, observation: Float[Array, "*batch observed"]) -> State:
        """The state that stands for an observation."""
        return jnp.concatenate([observation, observation @ self.lift[...]], -1)

    def step(self, state: State) -> State:
        bent = jnp.where(self.is_rectified[...], jax.nn.relu(state), state)
        return self.diagonal[...] * state + bent @ self.weight[...] + self.bias[...]

    def run(self, observation: Float[Array, "*batch observed"], steps: int) -> Array:
        """The states of a free run from an observation, as [time, *batch, units]."""
        states: Array = jax.lax.scan(
            lambda state, _: (self.step(state),) * 2, self.start(observation), length=steps
        )[1]
        return states

    def __call__(
        self,
        observations: Float[Array, "batch time observed"],
        interval: int = 1,
        *,
        sites: Sites = NO_SITES,
    ) -> Float[Array, "batch time observed"]:
        """The prediction of each next observation. The network is shown every `interval`th one."""
        _, length, observed = observations.shape
        shown = spread(observations)[:, ::interval].swapaxes(0, 1)

        def stretch(state: State, observation: Array) -> tuple[State, Array]:
            state = jnp.concatenate([observation, state[:, observed:]], 1)
            return jax.lax.scan(lambda z, _: (self.step(z),) * 2, state, length=interval)

        states = jax.lax.scan(stretch, self.start(shown[0]), shown)[1]
        return sites("states", jnp.concatenate(states)[:length].swapaxes(0, 1))[..., :observed]


def _largest_eigenvalue(positive: Float[Array, "units units"]) -> Float[Array, ""]:
    """By repeated squaring, which needs no solver on any device."""
    power = positive
    for _ in range(10):
        power = power @ power
        power /= jnp.trace(power)
    return jnp.sum(power * positive)
