"""Train bilinear and gated RNNs to track automata on short sequences, and test long ones."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from toys.analysis.batching import map_in_batches
from toys.models.minimal.bilinear import BilinearRNN
from toys.models.next_token import RecurrentNetwork
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.notation import Symbols
from toys.worlds.randomness import generator_of
from toys.worlds.recurrent.automata import Table, addition, random_machine, states_after

from .spec import TASKS, Settings, models

BATCH = 100


# === The automata, and a network of each kind for each ===
def automaton(s: Settings, task: str, seed: int) -> Table:
    """Parity's table is as large as the others, to share their programs. It uses 0 and 1 only."""
    states, random = s.world.states, np.random.default_rng(seed)
    return {
        "parity": addition(states) % 2,
        "addition": addition(states),
        "machine": random_machine(random, states),
        "permutations": random_machine(random, states).T,
    }[task]


def jobs(s: Settings) -> dict[str, Job]:
    def init(name: Any, context: Context) -> BilinearRNN | RecurrentNetwork:
        sizes, block = (len(context.data), s.model.width), models(s)[name][1]
        if block is None:
            return RecurrentNetwork(*sizes, cell=name, key=context.key)
        return BilinearRNN(*sizes, block, scale=s.model.scale, key=context.key)

    def loss(network: Any, context: Context) -> Array:
        shape = s.train.batch_size, s.world.longest
        symbols = jax.random.randint(context.key, shape, 0, context.data.max() + 1)
        states = states_after(context.data, symbols)
        return cross_entropy(network(symbols)[:, 1:], states[:, 1:], smoothing=s.train.smoothing)

    return {
        f"{task}-{name}": fit(
            partial(init, name),
            loss,
            adamw(s.train),
            steps=s.train.steps,
            data=partial(automaton, s, task),
        )
        for task, name in product(TASKS, models(s))
    }


# === Accuracy at every length ===
@jax.jit
def hits(network: Any, table: Table, symbols: Int[Array, "batch time"]) -> Array:
    return jnp.asarray(network(symbols).argmax(-1) == states_after(table, symbols))


def from_recent_symbols(table: Table, symbols: np.ndarray, count: int) -> float:
    """The best accuracy on the last state from the last `count` symbols, and the true table."""
    table = np.asarray(table)
    states = np.tile(np.unique(table), (len(symbols), 1))  # each is as likely before them
    for column in symbols[:, -count:].T:
        states = table[states, column[:, None]]
    return float((states[..., None] == np.arange(len(table))).mean(1).max(1).mean())


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for task in TASKS:
        table, shape = trained[f"{task}-full"].data, (s.world.test_sequences, s.world.test_length)
        symbols = generator_of(key).integers(table.max() + 1, size=shape, dtype=np.int32)
        found[f"{task}/recent"] = from_recent_symbols(table, symbols, s.world.longest)
        for name in models(s):
            test = partial(hits, trained[f"{task}-{name}"].model, table)
            accuracy = map_in_batches(test, symbols, BATCH).mean(0)
            found[f"{task}/{name}"] = {
                "by-length": accuracy[test_lengths(s) - 1],
                "short": accuracy[s.world.longest - 1],
                "long": accuracy[-1],
            }
    found["lengths"] = test_lengths(s)
    return found | {"eigenvalues": eigenvalues(trained["addition-block-2"].model)}


def test_lengths(s: Settings) -> np.ndarray:
    return np.unique(np.geomspace(2, s.world.test_length, 24).round().astype(int))


def eigenvalues(network: BilinearRNN) -> np.ndarray:
    """Of the blocks that add one, relative to the largest. Rotations by a kth of a turn add."""
    values = np.linalg.eigvals(np.asarray(network.matrices[1], float)).ravel()
    values /= abs(values).max()
    return np.column_stack([values.real, values.imag])


# === For exploring a run from Python ===
def world(s: Settings) -> Symbols:
    return Symbols(s.world.states)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    symbols = jax.random.randint(key, (count, s.world.longest), 0, s.world.states)
    tables = {task: trained[f"{task}-full"].data for task in TASKS if task != "parity"}
    return {"tokens": symbols} | {task: states_after(t, symbols) for task, t in tables.items()}
