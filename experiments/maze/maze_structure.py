"""A transformer that solves mazes holds the whole maze at one token, and lays its cells out.

Probes read the walls from single tokens, cell embeddings are compared with the grid, and heads are
searched for attention to the cells that can come next.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from toys.analysis.batching import map_in_batches, rows, take
from toys.analysis.grids import gaps
from toys.errors import InputError
from toys.models.transformer import Transformer
from toys.runs.claims import Claim, Kind, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, SHARE, bounded, within
from toys.runs.settings import Section, setting, under
from toys.training.job import Job, Trained
from toys.worlds.lattices import NOWHERE, Lattice
from toys.worlds.maze_changes import solve
from toys.worlds.maze_files import on_lattice, read_mazes
from toys.worlds.maze_routes import Judged, judge, random_walk, route
from toys.worlds.maze_tokens import FIRST_CELL, Token
from toys.worlds.mazes import Solved
from toys.worlds.splits import belongs
from toys_experiments.maze import _walls as walls
from toys_experiments.maze._adjacency import adjacency, example_maze
from toys_experiments.maze._mazes import (
    BATCH,
    LONG_PATH,
    SHOWN,
    Posed,
    canonical,
    draw,
    pose,
    world_of,
)
from toys_experiments.maze._network import (
    cell_embeddings,
    count_layouts,
    network_jobs,
    solve_all,
    untrained,
)
from toys_experiments.maze._settings import (
    MOST_MAZES,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    Models,
    Shared,
    World,
    by_kind,
    solves,
)
from toys_experiments.maze._structure_figures import figures as figures
from toys_experiments.maze._structure_figures import replays as replays

PAPER = Paper(
    "Structured World Representations in Maze-Solving Transformers",
    authors=("Ivanitskiy", "Spies", "Räuker", "others"),
    year=2023,
    arxiv="2312.02566",
)
DEPARTURES = (
    *SHARED_DEPARTURES,
    "The paper preset has the size of the authors' jirpy. Its training is not published, so it "
    "takes that of their other network, which is the hallway preset.",
    "Test mazes come from the training generator, with no minimum path length.",
    "The authors probe <PATH_START>. The other tokens, the random walk, the untrained and "
    "token-count probes, the walled neighbours and rotary positions are our additions.",
    "The paper's single-token tasks and its attribution of logits to heads are not reproduced.",
)


class Analysis(Section):
    probe_mazes: int = setting(8000, "Mazes that a wall probe is fitted to", ge=8, le=MOST_MAZES)
    snapshot_mazes: int = setting(2000, "The same, at each stage of training", ge=8, le=MOST_MAZES)
    file: str = setting("", "maze-dataset's text, to be solved as well")


def initial_scale(scale: float) -> dict[str, Any]:
    return {"embedding_scale": scale, "weight_scale": scale}


class Settings(Shared):
    world: World = World(reach=None)
    model: Models = Models(
        layers=12,
        width=256,
        heads=16,
        mlp_width=1024,
        positions=("learned",),
        **initial_scale(0.05),
    )
    analysis: Analysis = Analysis()


PRESETS = {
    "smoke": Preset(SMOKE | under("analysis", probe_mazes=32, snapshot_mazes=32), seeds=1),
    "quick": Preset(QUICK | under("analysis", probe_mazes=4000, snapshot_mazes=1000), seeds=4),
    "hallway": Preset(
        under("world", side=7, generator="forkless")
        | under("model", layers=6, width=128, heads=4, mlp_width=512, **initial_scale(0.071)),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}


def jobs(s: Settings) -> dict[str, Job]:
    if s.analysis.file:
        from_file(s)  # so that a bad file is refused before any training
    return network_jobs(s)


def from_file(s: Settings) -> tuple[Solved, int]:
    mazes, unfit = on_lattice(read_mazes(s.analysis.file), Lattice(s.world.side))
    if not rows(mazes):
        raise InputError(
            f"None of the {unfit} mazes in {s.analysis.file} fits a grid of side {s.world.side}."
        )
    return mazes, unfit


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    world, (maze_key, walk_key) = world_of(s.world), jax.random.split(key)
    lattice = world.lattice
    fitted = draw(world, maze_key, "train", max(s.analysis.probe_mazes, s.analysis.snapshot_mazes))
    validation = draw(world, maze_key, "validation", s.world.validation_mazes)
    test = draw(world, maze_key, "test", s.world.test_mazes)
    sets = take(fitted, slice(s.analysis.probe_mazes)), validation, test

    found: dict[str, Any] = {**count_layouts(s, trained[s.model.positions[0]], test)}
    found |= within("walk", rates(walk(lattice, walk_key, test.maze), test.maze))
    found |= walls.wall_baselines(lattice, sets[0], test)
    found |= within("example", take(test.maze, slice(SHOWN))._asdict())
    found |= within("long-example", take(example_maze(test).maze, 0)._asdict())
    for scheme in s.model.positions:
        run = trained[scheme]
        tokens, judged = solve_all(lattice, run.model, test)
        own: dict[str, Any] = rates(judged, test.maze) | {"routes": route(tokens[:SHOWN])}
        right, steps = map_in_batches(partial(right_steps, run.model), validation, BATCH)
        own["next-step"] = right.sum() / steps.sum()
        own |= examine(lattice, run.model, *sets)
        own |= within("untrained", examine(lattice, untrained(s, run), *sets))
        if not s.model.checkpoint:
            early = take(fitted, slice(s.analysis.snapshot_mazes))
            own |= over_training(s, run, early, validation, own, found["walk/exact"])
        found |= within(scheme, own)
    if s.analysis.file:
        found |= within("file", solve_file(s, trained, walk_key))
    return found


# Solving: rollouts beside a random walk, and single steps.


def rates(judged: Judged, mazes: Solved) -> dict[str, Any]:
    long = mazes.length >= LONG_PATH
    found = {name: getattr(judged, name).mean() for name in ("exact", "legal", "reached")}
    return found | {"exact-long": judged.exact[long].mean() if long.any() else np.nan}


@jax.jit
def right_steps(network: Transformer, posed: Posed) -> tuple[Array, Array]:
    """How many of each path's steps are predicted from the true path so far, and of how many."""
    tokens, following = posed.with_paths, posed.maze.path[:, 1:]
    logits = network(tokens, tokens != Token.PADDING)[:, -following.shape[1] - 1 : -1]
    moves = following != NOWHERE
    return (moves & (logits.argmax(-1) == FIRST_CELL + following)).sum(1), moves.sum(1)


@partial(jax.jit, static_argnums=0)
def walk(lattice: Lattice, key: PRNGKeyArray, mazes: Solved) -> Judged:
    tokens = jax.vmap(partial(random_walk, lattice))(jax.random.split(key, rows(mazes)), mazes)
    return jax.vmap(partial(judge, lattice))(mazes, tokens)


def solve_file(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    lattice, (written, unfit) = Lattice(s.world.side), from_file(s)
    # A file's path need not be the shortest.
    shortest = jax.jit(jax.vmap(lambda maze: solve(lattice, maze, maze.layout)))
    mazes = map_in_batches(shortest, written, BATCH)
    posed = pose(lattice, key, mazes, max(int(mazes.layout.sum(1).max()), 1))
    found: dict[str, Any] = {"mazes": rows(mazes), "unfit": unfit}
    found |= within("walk", rates(walk(lattice, key, mazes), mazes))
    found["trainable"] = belongs(jnp.asarray(canonical(lattice, mazes.layout)), "train").sum()
    for scheme in s.model.positions:
        found |= within(scheme, rates(solve_all(lattice, trained[scheme].model, posed)[1], mazes))
    return found


# The paper's three findings: wall probes, cell embeddings and adjacency heads.


def examine(
    lattice: Lattice, network: Transformer, fitted: Posed, validation: Posed, test: Posed
) -> dict[str, Any]:
    return (
        walls.probe_walls(lattice, network, fitted, validation, test)
        | within("embeddings", embedding_geometry(lattice, network))
        | adjacency(lattice, network, validation, test)
    )


def embedding_geometry(lattice: Lattice, network: Transformer) -> dict[str, Any]:
    """L1 distances between cells' embeddings against Manhattan distances on the grid."""
    cells = cell_embeddings(lattice, network)
    distances, pairs = np.abs(cells[:, None] - cells).sum(-1), np.triu_indices(len(cells), 1)
    on_grid, embedded = gaps(len(cells)).sum(0)[pairs], distances[pairs]
    means = np.bincount(on_grid, embedded)[1:] / np.bincount(on_grid)[1:]
    components, lengths, _ = np.linalg.svd(cells - cells.mean(0), full_matrices=False)
    return {
        "correlation": np.corrcoef(on_grid, embedded)[0, 1],
        "by-distance": means / embedded.mean(),
        "distances": distances / embedded.mean(),
        "components": components[:, :2] * lengths[:2],
    }


# Whether the maze's representation forms as the network learns to solve.


def over_training(
    s: Settings,
    run: Trained,
    fitted: Posed,
    validation: Posed,
    final: Mapping[str, Any],
    chance: float,
) -> dict[str, Any]:
    """Solving and probe accuracy on validation mazes, and when each had made half of its rise.

    Probes are fitted anew at each stage, at the sites that were best for the `final` network.
    """
    lattice, stages = Lattice(s.world.side), {0: run.untrained, **run.snapshots}
    stages[s.train.steps] = run.model
    sites = {
        "walls": (final["walls/layer"], walls.PATH_START),
        "one-token": (final["one-token/layer"], final["one-token/place"]),
    }
    steps = np.array(sorted(stages))
    curves: dict[str, list[float]] = {name: [] for name in ("exact", *sites)}
    for network in (stages[step] for step in steps):
        sets = walls.readings(network, fitted), walls.readings(network, validation)
        for name, (layer, place) in sites.items():
            curves[name].append(walls.accuracy(walls.decode(layer, place, *sets)[0], validation))
        curves["exact"].append(solve_all(lattice, network, validation)[1].exact.mean().item())
    probed = curves["walls"]
    lag = halfway(steps, probed, probed[0]) - halfway(steps, curves["exact"], chance)
    timing = {"walls-gain": probed[-1] - probed[0], "lag": lag / max(s.train.steps, 1)}
    return within("training", {"step": steps, **curves, **timing})


def halfway(steps: np.ndarray, values: list[float], start: float) -> float:
    """The step at which the values first pass the middle of `start` and their last."""
    middle = (start + values[-1]) / 2
    if values[-1] <= max(start, values[0]):
        return np.nan
    first = int(np.argmax(np.array(values) >= middle))
    pair = slice(max(first - 1, 0), first + 1)
    return float(np.interp(middle, values[pair], steps[pair]))


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    posed = draw(world_of(s.world), key, "test", count)
    return {"prompts": posed.prompts, **posed.maze._asdict()}


BOUNDS = bounded(
    SHARE, "*/exact", "*/accuracy", "*/walled", "*/apart", "*/with-*", "token-counts"
) | bounded(COSINE, "*/correlation")


def claims(s: Settings) -> list[Claim]:
    return by_kind(claim for scheme in s.model.positions for claim in claims_about(s, scheme))


def claims_about(s: Settings, scheme: str) -> Iterator[Claim]:
    """Both of the paper's networks have learned positions, so a rotary one is an extension."""
    learned, works = scheme == "learned", solves(scheme)
    if s.world.generator == "forkless":  # the authors' own hallway seldom gets a whole path right
        works = Rule(f"{scheme}/next-step", above=0.8, bounds=SHARE)

    def claim(kind: Kind, name: str, statement: str, *rules: Rule, **options: Any) -> Claim:
        kind = kind if learned or kind == "check" else "extension"
        options.setdefault("requires", (works,))
        statement = f"With {scheme} positions, {statement}"
        return Claim(f"{scheme}-{name}", statement, rules, kind=kind, **options)

    def of(metric: str) -> str:
        return f"{scheme}/{metric}"

    def beats_untrained(metric: str, margin: float) -> Rule:
        return Rule(of(metric), minus=of(f"untrained/{metric}"), above=margin)

    def beats_counts(metric: str, margin: float) -> Rule:
        return Rule(of(metric), minus="token-counts", above=margin)

    def untrained_control(metric: str) -> tuple[str, str]:
        return "untrained", of(f"untrained/{metric}")

    yield claim(
        "headline",
        "walls-at-one-token",
        "a linear probe reads the maze's walls from a single token, better than from an "
        "untrained network or from token counts.",
        Rule(of("one-token/with-border"), above=0.9),
        beats_untrained("one-token/accuracy", 0.05),
        beats_counts("one-token/accuracy", 0.0),
        control=untrained_control("one-token/with-border"),
    )
    yield claim(
        "paper",
        "spatial-embeddings",
        "cells that are farther apart on the grid have embeddings farther apart.",
        Rule(of("embeddings/correlation"), above=0.2),
        beats_untrained("embeddings/correlation", 0.2),
        control=untrained_control("embeddings/correlation"),
    )
    yield claim(
        "paper",
        "adjacency-head",
        "one head attends to the cells that can come next, and not to walled neighbours.",
        Rule(of("attention/open"), minus=of("attention/walled"), above=0.1),
        beats_untrained("attention/open", 0.1),
        control=("walled neighbour", of("attention/walled")),
    )
    yield claim(
        "extension",
        "edge-head",
        "one head attends to the tokens that carry the current cell's onward edges.",
        Rule(of("edge-attention/onward"), minus=of("edge-attention/apart"), above=0.1),
        beats_untrained("edge-attention/onward", 0.1),
        control=("other edges", of("edge-attention/apart")),
    )
    if learned:
        yield claim(
            "paper",
            "walls-at-path-start",
            "a linear probe reads over 90% of the walls at <PATH_START>, counting the border.",
            Rule(of("walls/with-border"), above=0.9),
            beats_untrained("walls/accuracy", 0.05),
            control=untrained_control("walls/with-border"),
            revised="the paper counts the border and does not compare with token counts",
        )
        yield claim(
            "extension",
            "walls-add-to-counts",
            "<PATH_START> holds walls that token counts do not: both together read 5 points more.",
            beats_counts("walls/with-counts", 0.05),
            control=untrained_control("walls/with-counts"),
        )
    for name, probe, token in (
        ("linear-walls", "walls/accuracy", "<PATH_START>"),
        ("walls-at-list-end", "list-end/accuracy", "<ADJLIST_END>"),
    ):
        yield claim(
            "extension",
            name,
            f"a probe at {token} reads over 90% of inner walls, 5 points more than token counts.",
            Rule(of(probe), above=0.9),
            beats_untrained(probe, 0.05),
            beats_counts(probe, 0.05),
            control=("token counts", "token-counts"),
        )
    if not s.model.checkpoint:
        yield claim(
            "extension",
            "forms-with-solving",
            "solving and the probe at <PATH_START> make half of their rise within a tenth of the "
            "run of each other.",
            Rule(of("training/lag"), above=-0.1, below=0.1),
            requires=(works, Rule(of("training/walls-gain"), above=0.05)),
        )
    if s.analysis.file:
        yield claim(
            "extension",
            "solves-the-file",
            "it solves the file's mazes that fit its grid.",
            Rule(f"file/{scheme}/exact", above=0.9),
            Rule(f"file/{scheme}/exact", minus="file/walk/exact", above=0.05),
            control=("random walk", "file/walk/exact"),
            requires=(),
        )
    layouts = "random" if s.model.checkpoint else "unseen"  # a file does not say what it has seen
    yield claim(
        "check",
        "solves",
        f"the network finds the shortest path in {layouts} layouts.",
        Rule(of("exact"), above=0.9),
        Rule(of("exact"), minus="walk/exact", above=0.3),
        control=("random walk", "walk/exact"),
        requires=(Rule("layouts/both", below=0.5),),
    )
    yield claim(
        "check",
        "probe-finds-walls",
        "the same probe reads the walls from the mean of the tokens that carry the edges.",
        Rule(of("edge-mean/accuracy"), above=0.95),
        control=untrained_control("edge-mean/accuracy"),
    )


PUBLISHED = {
    "learned/embeddings/correlation": Published(
        "0.368 and 0.506", 0.368, 0.506, "the notebooks of jirpy and hallway", settings=None
    ),
    "learned/walls/with-border": Published(
        "above 0.9", 0.9, 1.0, "jirpy, layer 2", second_hand=True, settings=None
    ),
}
