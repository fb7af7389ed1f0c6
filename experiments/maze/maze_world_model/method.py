"""Find the token that carries an edge, read it by heads and a sparse autoencoder, and edit it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from toys.analysis.batching import batches, take
from toys.analysis.dictionaries.sparse_autoencoder import dictionary_job, quality
from toys.training.job import Context, Job, Trained
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.lattice import NOWHERE
from toys.worlds.maze.tokens import EDGE_TOKENS

from ..mazes import MOST_ADDED, Problems, draw, pose, world_of
from ..network import count_layouts, network_jobs, solve_all, untrained
from . import edge_code
from .spec import CONNECTING, PATCHED, Settings
from .steering import Cases, FeatureEdits, Steering, spliced


# === The maze solvers, and a sparse autoencoder of each one's edge list ===
def jobs(s: Settings) -> dict[str, Job]:
    world, d = world_of(s.world), s.dictionary

    def activations(context: Context) -> Array:
        maze_key, list_key, pick_key = jax.random.split(context.key, 3)
        mazes = world.sample(maze_key, d.batch_size, "train")
        problems = pose(world.lattice, list_key, mazes, world.most_edges)
        stream = edge_code.list_stream(d.block, context.parents["network"], problems)
        slots = stream.reshape(-1, *stream.shape[2:])
        if not world.fixed_edges:  # empty slots give way to copies of filled ones
            filled = (problems.listing[..., 0] != NOWHERE).ravel()
            slots = jax.random.choice(pick_key, slots, filled.shape, p=filled / filled.sum())
        return jnp.concatenate(slots)

    return network_jobs(s, MOST_ADDED) | {
        f"{scheme}-dictionary": dictionary_job(
            activations,
            optax.adam(optax.cosine_decay_schedule(d.learning_rate, max(d.steps, 1))),
            latents=d.expansion * s.model.width,
            top_k=d.top_k,
            penalty=d.penalty,
            steps=d.steps,
            parents={"network": scheme},
        )
        for scheme in s.model.positions
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    world = world_of(s.world)
    (maze_key, case_key) = jax.random.split(key)
    fitted = draw(world, maze_key, "train", s.analysis.tree_mazes)
    validation = draw(world, maze_key, "validation", s.world.validation_mazes)
    test = draw(world, maze_key, "test", s.world.test_mazes)
    tuning, cases = (
        Cases(world.lattice, case_key, p, s.analysis.cases) for p in (validation, test)
    )
    found: dict[str, Any] = {"layouts": count_layouts(s, trained[s.model.positions[0]], test)}
    for scheme in s.model.positions:
        runs = trained[scheme], trained[f"{scheme}-dictionary"]
        found[scheme] = examine(s, *runs, (fitted, validation, test), tuning, cases)
    return found


# === Heads, features and interventions, in the paper's order ===
def examine(
    s: Settings,
    solver: Trained,
    autoencoder: Trained,
    sets: tuple[Problems, Problems, Problems],
    tuning: Cases,
    cases: Cases,
) -> dict[str, Any]:
    """The token, the heads and the strength are chosen on validation mazes."""
    lattice, block, depth = cases.lattice, s.dictionary.block, s.analysis.tree_depth
    network, dictionary, (fitted, validation, test) = solver.model, autoencoder.model, sets
    trial, steering = (Steering(block, network, each) for each in (tuning, cases))
    token = int(np.nan_to_num(trial.patch_tokens()).argmax())
    tokens, judged = solve_all(lattice, network, test)
    found: dict[str, Any] = {"exact": judged.exact.mean(), "token": token}

    # Which token carries an edge? Activation patching, probes and decision trees each say.
    few = take(test, slice(s.analysis.tree_mazes))
    list_edges = partial(edge_code.listed, lattice, block, network)
    rows = list_edges(fitted), list_edges(few)
    trees = [edge_code.select(lattice, dictionary, rows, t, depth) for t in range(len(EDGE_TOKENS))]
    attention = edge_code.connectivity(lattice, block, network, few)
    by_token = {
        "patched": steering.patch_tokens(),
        "probe": edge_code.probe_tokens(lattice, *rows),
        "f1": [np.nanmean(each.f1) for each in trees],
        "best-head": attention["scores"].max(1),
    }
    for name, values in by_token.items():
        found |= {f"{place}/{name}": v for place, v in zip(EDGE_TOKENS, values, strict=True)}
        found[f"carrier/{name}"] = values[token]
    found["semicolon/carries"] = found["semicolon/patched"] > PATCHED

    # Which heads write it there, and do they split the cells by parity?
    tried = edge_code.connectivity(lattice, block, network, validation)
    scores = tried["scores"][token]
    heads = (scores > CONNECTING) | (scores == scores.max())
    found["heads"] = attention | {"ov": edge_code.ov_norms(lattice, network, block)}
    found["heads"] |= {"count": np.sum(scores > CONNECTING), "share": np.mean(scores > CONNECTING)}

    initial = untrained(s, solver)
    before = [edge_code.connectivity(lattice, block, initial, each) for each in (validation, few)]
    for name, pair in (("parity", (tried, attention)), ("untrained/parity", before)):
        found[name] = edge_code.parity_heads(lattice, *(x["by-cell"][token] for x in pair))

    # Which of the dictionary's latents stand for it, and do they agree with the heads?
    code = edge_code.code_of(dictionary, rows[0], token, trees[token])
    stream = rows[1].stream.reshape(-1, s.model.width)
    found["dictionary"] = quality(dictionary, batches(stream, 4096))._asdict()
    found["dictionary"] |= spliced(lattice, block, network, dictionary, test, tokens)
    found |= {
        "trees/f1": np.nanmean(trees[token].f1),
        "trees/f1-by-edge": np.stack([each.f1 for each in trees]),
        "trees/latents": trees[token].latents.sum(1).mean(),
    }
    others = {
        "one-latent": (dictionary, 1),
        "random": (autoencoder.untrained, depth),
        "one-random": (autoencoder.untrained, 1),
    }
    for name, (coding, most) in others.items():
        found[f"trees/{name}"] = np.nanmean(edge_code.select(lattice, coding, rows, token, most).f1)
    for name, coding in (("f1", dictionary), ("random", autoencoder.untrained)):
        selected = edge_code.select(lattice, coding, rows, token, depth, firing=True)
        found[f"firing/{name}"] = np.nanmean(selected.f1)
    tested = few, rows[1]
    found["agreement"] = edge_code.agreement(block, network, dictionary, code, heads, tested)

    # Does switching them change the path? The paper edits the trees' latents.
    strength = FeatureEdits(trial, dictionary, code).best_strength(s.analysis.strengths)
    editor = FeatureEdits(steering, dictionary, code)
    found |= editor.compare(strength) | editor.more_edges(strength) | {"add/strength": strength}
    code = edge_code.whole_code(dictionary, rows[0], code)
    strength = FeatureEdits(trial, dictionary, code).best_strength(s.analysis.strengths)
    edits = FeatureEdits(steering, dictionary, code).compare(strength) | {"add/strength": strength}
    return found | {"all": edits | {"latents": code.latents.sum(1).mean()}}


# === For exploring a run from Python ===
def world(s: Settings) -> Mazes:
    return world_of(s.world)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    problems = draw(world_of(s.world), key, "test", count)
    return {"prompts": problems.prompts, **problems.maze._asdict()}
