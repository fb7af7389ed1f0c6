"""Train transformers and gated RNNs to copy short strings, and test them on longer ones."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from toys.analysis.batching import map_in_batches
from toys.models.architecture import Architecture
from toys.models.next_token import RecurrentNetwork
from toys.models.transformer import Transformer
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import for_transformer
from toys.worlds.randomness import generator_of
from toys.worlds.recurrent.repeating import MARKERS, Repeating, ngram_copies, with_duplicate

from .spec import CELLS, IDEAL, Settings, duplicates, networks, test_lengths

BATCH = 16
RECORDED = 64  # strings that are followed through training
LEARNED = 0.9  # the fraction of them from which a network has learned to copy


# === Training on the answers of packed examples ===
def build(s: Settings, name: Any, context: Context) -> Transformer | RecurrentNetwork:
    vocabulary, r = s.world.letters + MARKERS, s.recurrent
    if name in CELLS:
        return RecurrentNetwork(vocabulary, r.width, layers=r.layers, cell=name, key=context.key)
    architecture = Architecture(
        vocabulary=vocabulary,
        context=s.world.context,
        positions="rotary" if name == "rotary" else "none",
        local_heads=s.model.local_heads if name == "hard-alibi" else 0,
        fused_attention=True,
        **s.model.model_dump(exclude={"local_heads", "others"}),
    )
    return Transformer(architecture, key=context.key)


def recipe(s: Settings, name: str) -> Any:
    own = s.recurrent.model_dump(include={"steps", "batch_size"}) if name in CELLS else {}
    return s.train.model_copy(update=own)


def jobs(s: Settings) -> dict[str, Job]:
    task, lengths = world(s), range(1, s.world.longest + 1)

    def record(network: Any, context: Context) -> dict[str, Array]:
        strings = jax.random.randint(context.key, (RECORDED, s.world.longest), 0, task.letters)
        return {"copied": copies(task, network, strings).mean()}

    def job(name: str) -> Job:
        train = recipe(s, name)

        def loss(network: Any, context: Context) -> Array:
            count = train.batch_size // train.passes
            rows = task.packed(context.key, count, lengths, s.world.context)
            return cross_entropy(network(rows["tokens"]), rows["next"], rows["answer"])

        options = {"passes": train.passes, "bfloat16": train.bfloat16, "steps": train.steps}
        return fit(partial(build, s, name), loss, for_transformer(train), record=record, **options)

    return {name: job(name) for name in networks(s)}


# === Figures 1 and 4: whole strings copied, by length, by training, and with a repeated run ===
@partial(jax.jit, static_argnums=0)
def copies(
    task: Repeating, network: Any, strings: Int[Array, "batch length"]
) -> Bool[Array, " batch"]:
    """Given the true prefix, every letter is right exactly when greedy decoding would be."""
    rows = task.examples(strings)
    right: Array = network(rows["tokens"]).argmax(-1) == rows["next"]
    return right.all(1, where=rows["copied"])


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    random, longest, lengths = generator_of(key), s.world.longest, test_lengths(s)
    strings = random.integers(s.world.letters, size=(s.world.test_strings, lengths[-1]))
    tests = [strings[:, :length] for length in lengths]
    planted = [with_duplicate(random, strings[:, : 2 * longest], size) for size in duplicates(s)]

    def copied(network: Any, sets: list[np.ndarray]) -> list[float]:
        test = partial(copies, world(s), network)
        return [map_in_batches(test, each, BATCH).mean() for each in sets]

    found: dict[str, Any] = {}
    for name, run in trained.items():
        by_length = copied(run.model, tests)
        # An example has its two strings and its markers, and a string's mean length is half way.
        per_step = recipe(s, name).batch_size * s.world.context / (longest + 1 + MARKERS)
        examples, curve = per_step * run.history["step"][1:], run.history["copied"][1:]
        found[name] = {
            "by-length": by_length,
            "seen": by_length[lengths.index(longest)],
            "doubled": by_length[lengths.index(2 * longest)],
            "training": {"examples": examples, "copied": curve},
            "log2-examples": np.log2([*examples[curve >= LEARNED], np.nan][0]),
        }
    by_duplicate = copied(trained["hard-alibi"].model, planted)
    found["hard-alibi"] |= {"by-duplicate": by_duplicate}
    found["hard-alibi"] |= {"letter": by_duplicate[1], "run": by_duplicate[-1]}
    for size in IDEAL:
        for name, sets in (("by-length", tests), ("by-duplicate", planted)):
            found[f"{size}-gram/{name}"] = [ngram_copies(each, size).mean() for each in sets]
    return found


# === For exploring a run from Python ===
def world(s: Settings) -> Repeating:
    return Repeating(s.world.letters)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    strings = jax.random.randint(key, (count, s.world.longest), 0, s.world.letters)
    return world(s).examples(strings) | {"strings": strings}
