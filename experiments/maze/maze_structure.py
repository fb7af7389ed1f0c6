"""A transformer that solves mazes holds the whole maze at one token, and lays its cells out.

Probes read the walls at <PATH_START>, cell embeddings are compared with the grid, and heads are
searched for attention to the cells that can come next.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.batching import map_in_batches, rows, take
from toys.analysis.grids import gaps
from toys.analysis.logistic import fit_logistic
from toys.errors import InputError
from toys.models.transformer import Transformer
from toys.plotting.charts import Chart
from toys.plotting.mazes import draw_decoded, draw_ends, draw_maze, draw_route
from toys.plotting.panels import Role
from toys.plotting.replays import Frame, Replay, maze_picture
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import Section, setting, under
from toys.training.job import Job, Trained
from toys.worlds.lattices import NOWHERE, Lattice
from toys.worlds.maze_changes import solve
from toys.worlds.maze_files import on_lattice, read_mazes
from toys.worlds.maze_routes import Judged, judge, random_walk, route
from toys.worlds.maze_tokens import FIRST_CELL, answer
from toys.worlds.mazes import Solved
from toys.worlds.splits import belongs
from toys_experiments.maze._mazes import BATCH, Posed, canonical, draw, pose, world_of
from toys_experiments.maze._network import count_layouts, network_jobs, read, solve_all
from toys_experiments.maze._settings import (
    MOST_MAZES,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    Shared,
    solves,
    title,
)

PAPER = Paper(
    "Structured World Representations in Maze-Solving Transformers",
    authors=("Ivanitskiy", "Spies", "Räuker", "others"),
    year=2023,
    arxiv="2312.02566",
)
DEPARTURES = (
    *SHARED_DEPARTURES,
    "The networks are those of maze-world-model. This paper's own are called hallway, which is a "
    "preset, and jirpy, whose training is not published.",
    "Test mazes come from the training generator, with no minimum path length.",
    "Probes are scored on inner walls only. The random walk, the untrained and token-count probes "
    "and the comparison with walled neighbours are our additions.",
    "The paper's single-token tasks and its attribution of logits to heads are not reproduced.",
)


class Analysis(Section):
    probe_mazes: int = setting(8000, "That a wall probe is fitted to", ge=8, le=MOST_MAZES)
    snapshot_mazes: int = setting(2000, "The same, at each stage of training", ge=8, le=MOST_MAZES)
    file: str = setting("", "maze-dataset's text, to be solved as well")


class Settings(Shared):
    analysis: Analysis = Analysis()


PRESETS = {
    "smoke": Preset(SMOKE | under("analysis", probe_mazes=32, snapshot_mazes=32), seeds=1),
    "quick": Preset(QUICK | under("analysis", probe_mazes=4000, snapshot_mazes=1000), seeds=4),
    "hallway": Preset(
        under("world", side=7, generator="forkless", reach=None)
        | under("model", width=128, heads=4, mlp_width=512, positions=("learned",)),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}

RATES = ("exact", "legal", "reached")
# What a token's cell can be to the path's current cell. The first that applies is taken.
RELATIONS = ("own", "previous", "next", "turning", "walled", "other")
LONG_PATH, FARTHEST, SHOWN = 6, 6, 4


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
    found |= wall_baselines(lattice, sets[0], test)
    found |= {"example/layout": test.maze.layout[:SHOWN], "example/path": test.maze.path[:SHOWN]}
    for scheme in s.model.positions:
        run = trained[scheme]
        tokens, judged = solve_all(lattice, run.model, test)
        own: dict[str, Any] = rates(judged, test.maze) | {"routes": route(tokens[:SHOWN])}
        own |= examine(lattice, run.model, *sets)
        own |= within("untrained", examine(lattice, run.untrained, *sets))
        early = take(fitted, slice(s.analysis.snapshot_mazes))
        own |= over_training(s, run, early, validation, own["walls/layer"], found["walk/exact"])
        found |= within(scheme, own)
    if s.analysis.file:
        found |= within("file", solve_file(s, trained, walk_key))
    return found


def rates(judged: Judged, mazes: Solved) -> dict[str, Any]:
    long = mazes.length >= LONG_PATH
    found = {name: getattr(judged, name).mean() for name in RATES}
    return found | {"exact-long": judged.exact[long].mean() if long.any() else np.nan}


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


def examine(
    lattice: Lattice, network: Transformer, fitted: Posed, validation: Posed, test: Posed
) -> dict[str, Any]:
    return (
        within("walls", probe_walls(lattice, network, fitted, validation, test))
        | within("embeddings", embedding_geometry(network))
        | within("attention", adjacency(lattice, network, validation, test))
    )


@jax.jit
def at_path_start(network: Transformer, posed: Posed) -> Float[Array, "batch layers width"]:
    streams = read(network, posed.prompts, "blocks.*.hook_resid_post")
    return jnp.stack([stream[:, -1] for stream in streams], 1)


def residuals(network: Transformer, posed: Posed) -> Float[np.ndarray, "layers count width"]:
    return np.asarray(map_in_batches(partial(at_path_start, network), posed, BATCH)).swapaxes(0, 1)


def accuracy(open_probability: np.ndarray, posed: Posed) -> Any:
    return np.mean((open_probability > 0.5) == posed.maze.layout, (-2, -1))


def probe_walls(
    lattice: Lattice, network: Transformer, fitted: Posed, validation: Posed, test: Posed
) -> dict[str, Any]:
    probes = [fit_logistic(x, np.asarray(fitted.maze.layout)) for x in residuals(network, fitted)]
    tried, decoded = (
        np.stack([probe(x) for probe, x in zip(probes, residuals(network, posed), strict=True)])
        for posed in (validation, test)
    )
    layer, by_layer = accuracy(tried, validation).argmax(), accuracy(decoded, test)
    # Of four walls to a cell, each inner one is counted twice and the border is always right.
    with_border = (2 * len(lattice.ends) * by_layer[layer] + 4 * lattice.side) / (4 * lattice.cells)
    whole = np.all((decoded[layer] > 0.5) == test.maze.layout, 1).mean()
    found = {"accuracy": by_layer[layer], "layer": layer, "by-layer": by_layer, "whole": whole}
    return found | {"with-border": with_border, "decoded": decoded[layer, :SHOWN]}


def wall_baselines(lattice: Lattice, fitted: Posed, test: Posed) -> dict[str, Any]:
    """How often the list names each cell says much about the walls, and needs no world model."""

    def counts(posed: Posed) -> np.ndarray:
        return np.asarray((posed.listing[..., None] == np.arange(lattice.cells)).sum((1, 2)))

    layouts = np.asarray(fitted.maze.layout)
    return {
        "majority": accuracy(layouts.mean(0), test),
        "token-counts": accuracy(fit_logistic(counts(fitted), layouts)(counts(test)), test),
    }


def embedding_geometry(network: Transformer) -> dict[str, Any]:
    cells = np.asarray(network.embed[...], float)[FIRST_CELL:]
    pairs = np.triu_indices(len(cells), 1)
    on_grid, embedded = (
        gaps(len(cells)).sum(0)[pairs],
        np.abs(cells[:, None] - cells).sum(-1)[pairs],
    )
    means = np.bincount(on_grid, embedded)[1:] / np.bincount(on_grid)[1:]
    correlation = np.corrcoef(on_grid, embedded)[0, 1]
    return {"correlation": correlation, "by-distance": means / embedded.mean()}


@partial(jax.jit, static_argnums=0)
def attention_sums(lattice: Lattice, network: Transformer, posed: Posed) -> tuple[Array, Array]:
    """Attention from the true path's cells to the tokens of each group of cells, and their number.

    The groups are the `RELATIONS`, and then the distances through the maze. The target and
    cells that no token names are in none.
    """
    path, cells = posed.maze.path, jnp.arange(lattice.cells)
    tokens = jnp.hstack([posed.prompts, jax.vmap(answer)(path)[:, :-1]])
    patterns = jnp.stack(read(network, tokens, "blocks.*.attn.hook_pattern"), 1)
    naming = jax.nn.one_hot(tokens - FIRST_CELL, lattice.cells)
    to_cells = jnp.einsum("blhsk,bkc->blhsc", patterns[..., -lattice.cells :, :], naming)

    away = jax.vmap(jax.vmap(lattice.distances, (None, 0)))(posed.maze.layout, path)
    padded = jnp.pad(path, ((0, 0), (1, 1)), constant_values=NOWHERE)[..., None]
    previous, following = padded[:, :-2], padded[:, 2:]
    beside = jnp.asarray(lattice.edge_between)[path] != NOWHERE
    tests = [away == 0, cells == previous, cells == following, away == 1, beside]
    relation = jnp.select(tests, list(range(len(tests))), len(tests))
    groups = [jax.nn.one_hot(relation, len(RELATIONS)), jax.nn.one_hot(away, FARTHEST + 1)]
    # A head that only watches the target would favour the next cell, on every path's last step.
    counted = (naming.sum(1) > 0) & (cells != posed.maze.target[:, None])
    members = jnp.concatenate(groups, -1) * ((following != NOWHERE) & counted[:, None])[..., None]
    return jnp.einsum("blhsc,bscg->blhg", to_cells, members), members.sum((1, 2))


def adjacency(
    lattice: Lattice, network: Transformer, validation: Posed, test: Posed
) -> dict[str, Any]:
    """A head's score is its attention to a cell that can come next, less that to a walled one.

    The cell just left is not among the first, or a previous-token head would score.
    """

    def means(posed: Posed) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        sums, counts = map_in_batches(partial(attention_sums, lattice, network), posed, BATCH)
        sums, counts = sums.sum(0), np.maximum(counts.sum(0), 1)
        onward = [RELATIONS.index("next"), RELATIONS.index("turning")]
        return sums / counts, {
            "open": sums[..., onward].sum(-1) / counts[onward].sum(),
            "walled": (sums / counts)[..., RELATIONS.index("walled")],
        }

    (_, tried), (groups, scored) = means(validation), means(test)
    best = np.unravel_index((tried["open"] - tried["walled"]).argmax(), tried["open"].shape)
    by_relation, by_distance = np.split(groups[best], [len(RELATIONS)])
    found = {name: value[best] for name, value in scored.items()}
    found |= {"layer": best[0], "head": best[1], "scores": scored["open"] - scored["walled"]}
    return found | {"by-relation": by_relation, "by-distance": by_distance}


def over_training(
    s: Settings, run: Trained, fitted: Posed, validation: Posed, layer: int, chance: float
) -> dict[str, Any]:
    """Solving and probe accuracy on validation mazes, and when each had made half of its rise."""
    lattice, stages = Lattice(s.world.side), {0: run.untrained, **run.snapshots}
    stages[s.train.steps] = run.model
    steps, exact, probed = np.array(sorted(stages)), [], []
    for network in (stages[step] for step in steps):
        probe = fit_logistic(residuals(network, fitted)[layer], np.asarray(fitted.maze.layout))
        probed.append(accuracy(probe(residuals(network, validation)[layer]), validation))
        exact.append(solve_all(lattice, network, validation)[1].exact.mean().item())
    lag = halfway(steps, probed, probed[0]) - halfway(steps, exact, chance)
    found = {"step": steps, "exact": exact, "walls": probed, "walls-gain": probed[-1] - probed[0]}
    return within("training", found | {"lag": lag / max(s.train.steps, 1)})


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


BOUNDS = bounded(SHARE, "*/exact", "*/accuracy", "*/walled", "*/with-border") | bounded(
    COSINE, "*/correlation"
)


def claims(s: Settings) -> Iterator[Claim]:
    for scheme in s.model.positions:
        yield from claims_about(scheme)
        if s.analysis.file:
            yield Claim(
                f"{scheme}-solves-the-file",
                f"With {scheme} positions, it solves the file's mazes that fit its grid.",
                (
                    Rule(f"file/{scheme}/exact", above=0.9, bounds=SHARE),
                    Rule(f"file/{scheme}/exact", minus="file/walk/exact", above=0.05),
                ),
                control=("random walk", "file/walk/exact"),
                extension=True,
            )


def claims_about(scheme: str) -> Iterator[Claim]:
    def claim(name: str, statement: str, *rules: Rule, **options: Any) -> Claim:
        return Claim(f"{scheme}-{name}", f"With {scheme} positions, {statement}", rules, **options)

    exact, walls = f"{scheme}/exact", f"{scheme}/walls/accuracy"
    yield claim(
        "solves",
        "the network finds the shortest path in unseen layouts.",
        Rule(exact, above=0.9, bounds=SHARE),
        Rule(exact, minus="walk/exact", above=0.3),
        control=("random walk", "walk/exact"),
        requires=(Rule("layouts/both", below=0.5),),
    )
    yield claim(
        "linear-walls",
        "a linear probe reads the maze's walls at <PATH_START>.",
        Rule(walls, above=0.9, bounds=SHARE),
        Rule(walls, minus=f"{scheme}/untrained/walls/accuracy", above=0.05),
        Rule(walls, minus="token-counts", above=0.05),
        control=("untrained", f"{scheme}/untrained/walls/accuracy"),
        requires=(solves(scheme),),
    )
    correlation, chance = (f"{scheme}/{n}embeddings/correlation" for n in ("", "untrained/"))
    yield claim(
        "spatial-embeddings",
        "cells that are farther apart on the grid have embeddings farther apart.",
        Rule(correlation, above=0.2, bounds=(-1.0, 1.0)),
        Rule(correlation, minus=chance, above=0.2),
        control=("untrained", chance),
        requires=(solves(scheme),),
    )
    onward = f"{scheme}/attention/open"
    yield claim(
        "adjacency-head",
        "one head attends to the cells that can come next, and not to walled neighbours.",
        Rule(onward, minus=f"{scheme}/attention/walled", above=0.1),
        Rule(onward, minus=f"{scheme}/untrained/attention/open", above=0.1),
        control=("walled neighbour", f"{scheme}/attention/walled"),
        requires=(solves(scheme),),
    )
    yield claim(
        "forms-with-solving",
        "probe accuracy and solving make half of their rise within a tenth of the run.",
        Rule(f"{scheme}/training/lag", above=-0.1, below=0.1),
        requires=(solves(scheme), Rule(f"{scheme}/training/walls-gain", above=0.05)),
    )


PUBLISHED = {
    "learned/embeddings/correlation": Published(
        "0.368 and 0.506", 0.368, 0.506, "the notebooks of jirpy and hallway", settings=None
    ),
    "learned/walls/with-border": Published(
        "above 0.9", 0.9, 1.0, "jirpy, layer 2", second_hand=True, settings=None
    ),
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield rollout_chart(s, results)
    yield solving_chart(s, results)
    yield wall_chart(s, results)
    yield decoded_chart(s, results)
    yield attention_chart(s, results)
    yield training_chart(s, results)


def replays(s: Settings, results: Results) -> Iterator[Replay]:
    lattice = Lattice(s.world.side)
    layouts, paths = results["example/layout"][0], results["example/path"][0]
    caption = (
        f"The first {SHOWN} test mazes of seed {results.measured_seeds[0]}, not chosen ones. The "
        "probe reads the walls once, at <PATH_START>: red walls are not there, and dotted ones "
        "were missed. The ring is the target."
    )
    for scheme in s.model.positions:
        read, routes = (results[f"{scheme}/{name}"][0] for name in ("walls/decoded", "routes"))
        frames = []
        for index, (layout, decoded) in enumerate(zip(layouts, read > 0.5, strict=True)):
            path, taken = (cells[cells != NOWHERE] for cells in (paths[index], routes[index]))
            picture = partial(maze_picture, lattice.side, lattice.ends, layout, target=path[-1])
            for step in range(1, max(len(path), len(taken)) + 1):
                text = f"Maze {index}, step {step}. Walls misread: {np.sum(decoded != layout)}."
                pictures = picture(layout, path[:step]), picture(decoded, taken[:step])
                frames.append(Frame(text, pictures))
        labels = "True maze and shortest path", "Decoded maze and the network's path"
        yield Replay(f"Rollouts with {scheme} positions", caption, labels, frames)


def rollout_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Greedy rollouts on the first {SHOWN} test mazes of seed {results.measured_seeds[0]}, not "
        "chosen ones. No layout was seen in training, even turned or mirrored."
    )
    lattice, schemes = Lattice(s.world.side), s.model.positions
    chart = Chart("rollouts", caption, columns=SHOWN)
    for scheme in schemes:
        for index, path in enumerate(results["example/path"][0]):
            panel = chart.panel(f"{scheme.title()}, maze {index}", x="", y="")
            draw_maze(panel, lattice, results["example/layout"][0, index])
            draw_route(panel, lattice, path, "Shortest path", "control")
            draw_route(panel, lattice, results[f"{scheme}/routes"][0, index], title(scheme))
            draw_ends(panel, lattice, path)
    chart.legend(5)
    return chart


def solving_chart(s: Settings, results: Results) -> Chart:
    train, test = (round(results[f"layouts/{part}"].mean()) for part in ("train", "test"))
    caption = (
        "Rollouts that are a shortest path, that cross no wall, that end at the target, and that "
        f"are a shortest path of {LONG_PATH} cells or more. The random walk never turns back. Up "
        f"to symmetry, a seed trained on about {train:,} layouts and was tested on {test:,} others."
    )
    views = dict(zip(("Exact", "Legal", "Reached", "Long"), (*RATES, "exact-long"), strict=True))
    if s.analysis.file:
        fit, unfit, known = (int(results[f"file/{n}"][0]) for n in ("mazes", "unfit", "trainable"))
        caption += (
            f" Of the file's mazes, {fit:,} fit the grid and {unfit:,} do not; {known:,} have "
            "layouts that training could have drawn."
        )
    chart = Chart("solving", caption, columns=1 + bool(s.analysis.file))
    sets = {"Unseen layouts": ""} | ({"The file": "file/"} if s.analysis.file else {})
    for name, prefix in sets.items():
        panel = chart.panel(name, x="", y="Share of rollouts", bounds=SHARE)
        solvers = {title(scheme): scheme for scheme in s.model.positions} | {"Random walk": "walk"}
        series = {
            label: results.columns(f"{prefix}{solver}/{view}" for view in views.values())
            for label, solver in solvers.items()
        }
        panel.side_by_side([*views], series, controls=["Random walk"])
        panel.axes.set_ylim(0, 1.04)
    chart.legend()
    return chart


def wall_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) Inner walls read correctly by logistic probes at <PATH_START>. The token-count "
        "probe knows only how often the list names each cell. (b) L1 distance between two "
        "cells' embeddings, over its mean for all pairs."
    )
    chart = Chart("structure", caption, columns=2)
    walls = chart.panel("Wall probes", x="Block", y="Accuracy per wall", bounds=SHARE)
    cells = chart.panel(
        "Cell embeddings", x="Manhattan distance", y="Relative distance", bounds=SIZE
    )
    views = (walls, "walls/by-layer", 0), (cells, "embeddings/by-distance", 1)
    for panel, name, first in views:
        for scheme in s.model.positions:
            samples = results[f"{scheme}/{name}"]
            panel.curve(
                x := first + np.arange(samples.shape[1]), samples, title(scheme), marked=True
            )
        untrained = [results[f"{scheme}/untrained/{name}"] for scheme in s.model.positions]
        panel.curve(x, np.mean(untrained, 0), "Untrained", "control")
    walls.level(results["token-counts"], "Token counts")
    walls.level(results["majority"], "Majority")
    chart.legend(5)
    return chart


def decoded_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The first test maze of seed {results.measured_seeds[0]}, and the walls that probes read "
        "from its <PATH_START> token, at the block that was best on validation mazes."
    )
    lattice, layout = Lattice(s.world.side), results["example/layout"][0, 0]
    readers: dict[str, str] = {title(scheme): scheme for scheme in s.model.positions}
    readers["Untrained"] = f"{s.model.positions[0]}/untrained"
    chart = Chart("decoded", caption, columns=1 + len(readers))
    draw_maze(panel := chart.panel("The maze", x="", y=""), lattice, layout)
    draw_ends(panel, lattice, results["example/path"][0, 0])
    for name, reader in readers.items():
        decoded = results[f"{reader}/walls/decoded"][0, 0]
        draw_decoded(chart.panel(name, x="", y=""), lattice, layout, decoded)
    chart.legend(5)
    return chart


def attention_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Attention from a path's current cell to all the tokens that name one other cell. Each "
        "seed gives the head that most preferred open neighbours to walled ones on validation "
        "mazes. A turning is an open neighbour off the path. The target is left out."
    )
    chart = Chart("adjacency", caption, columns=2)
    far = chart.panel("By distance", x="Steps through the maze", y="Attention", bounds=SHARE)
    near = chart.panel("By relation", x="", y="Attention", bounds=SHARE)
    series: dict[str, str] = {title(scheme): scheme for scheme in s.model.positions}
    series["Untrained"] = f"{s.model.positions[0]}/untrained"
    for index, (label, name) in enumerate(series.items()):
        role: Role = "control" if label == "Untrained" else "ours"
        by_distance, by_relation = (
            results[f"{name}/attention/by-{v}"] for v in ("distance", "relation")
        )
        far.curve(range(FARTHEST + 1), by_distance, label, role, marked=True)
        near.points(RELATIONS, by_relation, label, role, shift=0.2 * index - 0.2)
    chart.share_rows()
    chart.legend()
    return chart


def training_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Solving and probe accuracy on validation mazes during training. Each probe is fitted anew "
        f"to {s.analysis.snapshot_mazes:,} mazes, at the block that is best in the end."
    )
    chart = Chart("training", caption, columns=2)
    views = {"exact": ("Solving", "Exact rollouts"), "walls": ("Wall probe", "Accuracy per wall")}
    baselines = ("walk/exact", "Random walk"), ("majority", "Majority")
    for (name, (heading, y)), (metric, label) in zip(views.items(), baselines, strict=True):
        panel = chart.panel(heading, x="Step", y=y, bounds=SHARE)
        for scheme in s.model.positions:
            steps, samples = (results[f"{scheme}/training/{n}"] for n in ("step", name))
            panel.curve(steps[0], samples, title(scheme), marked=True)
        panel.level(results[metric], label)
    chart.legend()
    return chart
