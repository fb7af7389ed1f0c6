"""Train quadratic networks on sums with wrong labels, and prune them by their neurons' IPR."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.geometry.circles import participation
from toys.models.minimal.quadratic import QuadraticNetwork
from toys.models.sites import observe
from toys.training.job import Context, Job, Trained, fit
from toys.worlds.features.addition import Table, split_table
from toys.worlds.randomness import generator_of

from .spec import PARTS, PRUNED, Condition, Settings, conditions


# === Training, with accuracy followed on right labels, wrong labels and the test set ===
def accuracies(
    network: QuadraticNetwork, table: Table, kept: Array | float = 1.0
) -> dict[str, Array]:
    """Accuracy with only the `kept` neurons. A label that was redrawn right counts as right."""
    pairs, labels = jax.tree.map(lambda *parts: jnp.concatenate(parts), *table)
    logits = observe(network, pairs, edit={"neurons": lambda neurons: neurons * kept})[0]
    train = jnp.arange(len(pairs)) < len(table.train.pairs)
    wrong = labels != pairs.sum(1) % logits.shape[1]
    hits = logits.argmax(1) == labels
    parts = {"train": train, "test": ~train, "right": train & ~wrong, "wrong": wrong}
    return {name: (hits & part).sum() / jnp.maximum(part.sum(), 1) for name, part in parts.items()}


def jobs(s: Settings) -> dict[str, Job]:
    modulus = s.world.modulus

    def job(condition: Condition) -> Job:
        split, recipe = (s.minibatch, s.minibatch) if condition.minibatch else (s.world, s.train)

        def loss(network: QuadraticNetwork, context: Context) -> Array:
            (pairs, labels), (row_key, key) = context.data.train, jax.random.split(context.key)
            if condition.minibatch:
                rows = jax.random.randint(row_key, (s.minibatch.batch_size,), 0, len(pairs))
                pairs, labels = pairs[rows], labels[rows]
            output = network(pairs, dropped=s.model.dropout, key=key)
            return jnp.square(output - jax.nn.one_hot(labels, modulus)).mean()

        return fit(
            lambda c: QuadraticNetwork(modulus, s.model.width, normed=condition.normed, key=c.key),
            loss,
            optax.adamw(recipe.learning_rate, b2=0.98, weight_decay=condition.decay),
            steps=condition.steps,
            data=lambda seed: split_table(
                np.random.default_rng(seed), modulus, split.fraction, split.corrupted
            ),
            record=lambda network, context: accuracies(network, context.data),
        )

    return {name: job(condition) for name, condition in conditions(s).items()}


# === Periodic neurons, by inverse participation ratio (IPR), and pruning by it ===
def iprs(network: QuadraticNetwork) -> Float[np.ndarray, " neurons"]:
    tables = network.first, network.second, network.readout
    return np.asarray(np.mean([participation(np.asarray(each[...])) for each in tables], 0))


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, run in trained.items():
        history, ratios = run.history, iprs(run.model)
        found[name] = {part: history[part][-1] for part in ("train", *PARTS)}
        found[name] |= {f"peak-{part}": history[part].max() for part in ("test", "wrong")}
        found[name] |= {"iprs": ratios, "ipr": ratios.mean()}
        found[name]["curve"] = {part: history[part] for part in ("step", *PARTS)}
    run, ratios = trained["undecayed"], found["undecayed"]["iprs"]
    found["untrained/ipr"] = iprs(run.untrained).mean()
    score = jax.jit(accuracies)
    keys = {"low": ratios, "high": -ratios, "random": generator_of(key).random(len(ratios))}
    for order, by in keys.items():
        ranks = np.argsort(np.argsort(by))
        rows = [score(run.model, run.data, ranks >= round(part * len(by))) for part in PRUNED]
        found[f"{order}/curve"] = {part: [row[part] for row in rows] for part in PARTS}
        found |= {f"{order}-{percent}": rows[percent // 5] for percent in (30, 60)}
    gains = np.abs(trained["normed"].model.gain[...])
    centred = [x - x.mean() for x in (gains, found["normed"]["iprs"])]
    lengths = np.prod(np.linalg.norm(centred, axis=1)) + 1e-30
    found["normed"] |= {"gains": gains, "correlation": np.dot(*centred) / lengths}
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    pairs, labels = trained["undecayed"].data.train
    rows = generator_of(key).integers(len(pairs), size=count)
    sums = pairs[rows].sum(1) % s.world.modulus
    return {"pairs": pairs[rows], "labels": labels[rows], "sums": sums}
