"""Train LSTMs and GRUs on aⁿbⁿ and aⁿbⁿcⁿ, test longer strings, and look for a counter."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.analysis.batching import map_in_batches
from toys.analysis.geometry.spectra import unit
from toys.models.next_token import RecurrentNetwork
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.recurrent.counting import Counting

from .spec import TRACED, Condition, Settings, conditions

BATCH = 50
COUNTING = 0.95  # the correlation with the count from which a unit is edited as a counter
_FORGET_GATE = {"lstm": 1, "coupled-lstm": 0}  # its place among a cell's gates


# === Next-token training on strings of the language ===
def jobs(s: Settings) -> dict[str, Job]:
    def job(c: Condition) -> Job:
        def init(context: Context) -> RecurrentNetwork:
            network = RecurrentNetwork(c.letters + 1, c.width, cell=c.cell, key=context.key)
            bias = network.blocks[0].bias
            forgets = np.arange(len(bias[...])) // c.width == _FORGET_GATE.get(c.cell)
            bias[...] += s.model.forget_bias * forgets
            return network

        def loss(network: RecurrentNetwork, context: Context) -> Array:
            counts = jax.random.randint(context.key, (s.train.batch_size,), 1, c.longest + 1)
            strings = Counting(c.letters).strings(counts, c.longest)
            return cross_entropy(network(strings["tokens"]), strings["next"], strings["scored"])

        return fit(init, loss, adamw(s.train), steps=s.train.steps)

    return {name: job(condition) for name, condition in conditions(s).items()}


# === Which strings are completed ===
@partial(jax.jit, static_argnums=(0, 1))
def completes(
    language: Counting, most: int, network: RecurrentNetwork, counts: Int[Array, " batch"]
) -> Bool[Array, " batch"]:
    strings = language.strings(counts, most)
    right = network(strings["tokens"]).argmax(-1) == strings["next"]
    return right.all(1, where=strings["determined"])


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, c in conditions(s).items():
        network, most = trained[name].model, s.world.tested * c.longest
        test = partial(completes, Counting(c.letters), most, network)
        right = map_in_batches(test, np.arange(1, most + 1), BATCH)
        found[name] = find_counter(network, c) | {
            "right": right,
            "seen": right[: c.longest].mean(),
            "beyond": right[c.longest : 2 * c.longest].mean(),
            "reach": right.cumprod().sum(),
        }
    lstm, c = trained["lstm"], conditions(s)["lstm"]
    found["lstm"]["untrained/counter"] = find_counter(lstm.untrained, c)["counter"]
    counters = found["lstm"]["correlations"] > COUNTING
    for name, units in (("moved", counters), ("others/moved", ~counters)):
        found["lstm"][name] = one_more_b(c.longest, lstm.model, units).mean()
    return found


# === Figure 1: each unit along a string. An LSTM's is its cell, and a GRU's its state ===
@jax.jit
def traces(network: RecurrentNetwork, tokens: Int[Array, "batch time"]) -> Array:
    embedded = network.W_E[tokens]
    return network.blocks[0].states(embedded)[..., -embedded.shape[-1] :]


def find_counter(network: RecurrentNetwork, c: Condition) -> dict[str, Any]:
    """The unit nearest to #a - #b on the longest training string, scored on a longer string."""
    counts, time = np.array([1, TRACED]) * c.longest, np.arange(c.letters * TRACED * c.longest)
    units = np.asarray(traces(network, time // counts[:, None] % c.letters), float)

    def correlations(n: int, values: Float[np.ndarray, "time width"]) -> np.ndarray:
        count, values = n - abs(time[: 2 * n] + 1 - n), values[: 2 * n]
        return np.asarray(abs(unit((values - values.mean(0)).T) @ unit(count - count.mean())))

    chosen_on, scored_on = map(correlations, counts, units)
    best = chosen_on.argmax()
    found = {"counter": min(scored_on[best], 1.0), "unit": best, "correlations": chosen_on}
    return found | {"traces": units[1].T.astype(np.float32)}


# === Our edit: is the counter what ends the string? ===
@partial(jax.jit, static_argnums=0)
def one_more_b(
    longest: int, network: RecurrentNetwork, units: Bool[Array, " width"]
) -> Bool[Array, " strings"]:
    """After aⁿ, some cells get their values after aⁿ⁺¹. Does the string now end after n + 1 b's?"""
    layer, (a, b, _), width = network.blocks[0], network.W_E, len(units)
    states = layer.states(jnp.tile(a, (1, longest, 1)))[0]
    edited = jnp.where(jnp.pad(units, (width, 0)), states[1:], states[:-1])
    outputs = layer.states(jnp.tile(b, (longest - 1, longest, 1)), edited)[..., :width]
    first_other = (network.unembed(outputs).argmax(-1) != 1).argmax(1)
    return first_other == jnp.arange(1, longest)


# === For exploring a run from Python ===
def world(s: Settings) -> Counting:
    return Counting(2)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    counts = jax.random.randint(key, (count,), 1, s.world.longest + 1)
    return world(s).strings(counts, s.world.longest) | {"n": counts}
