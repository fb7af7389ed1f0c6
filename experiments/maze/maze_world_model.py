"""A maze solver's first block turns each listed edge into features, which later blocks act on.

The token that carries an edge is found first, by patching. Heads and a sparse dictionary are then
read at that token, and the dictionary's latents are switched to open and close walls.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.batching import batches, take
from toys.analysis.dictionaries import dictionary_job, quality
from toys.plotting.charts import Chart
from toys.plotting.mazes import draw_ends, draw_maze, draw_route, mark_edge
from toys.plotting.panels import Panel, Role
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import Distinct, Section, setting, under
from toys.training.job import Context, Job, Trained
from toys.worlds.lattices import NOWHERE, Lattice
from toys.worlds.maze_tokens import EDGE_TOKENS
from toys_experiments.maze import _edge_code as edge_code
from toys_experiments.maze._mazes import Posed, draw, pose, world_of
from toys_experiments.maze._network import count_layouts, network_jobs, solve_all
from toys_experiments.maze._settings import (
    MOST_MAZES,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    Shared,
    solves,
    title,
)
from toys_experiments.maze._steering import MOST_ADDED, Cases, Steering, Switchboard, spliced

PAPER = Paper(
    "Transformers Use Causal World Models in Maze-Solving Tasks",
    authors=("Spies", "Edwards", "Ivanitskiy", "Skapars", "Räuker", "Inoue", "Russo", "Shanahan"),
    year=2024,
    arxiv="2412.11867",
)
DEPARTURES = (
    *SHARED_DEPARTURES,
    "Latents are read and edited at whichever of the four tokens from an edge's second cell on "
    "steers best when patched, on validation mazes. The authors use the semicolon.",
    "The dictionary is trained on the edge list alone, with no ghost gradients.",
    "Removal starts from a list of the usual length, where the shortcut has a dead end's place. "
    "The authors' longer list is reported beside it.",
    "The four controls of an edit, moving an edge, and repeating edges are our additions.",
)


class Dictionary(Section):
    block: int = setting(0, "Whose output is encoded and edited", ge=0)
    expansion: int = setting(4, "Latents for each dimension", guessed=True, ge=1, le=64)
    penalty: float = setting(0.1, "On the latents' L1 norm", guessed=True, ge=0)
    top_k: int | None = setting(None, "Keeps only so many latents active; none keeps all", ge=1)
    steps: int = setting(20_000, "Optimiser steps", guessed=True, ge=0, le=10_000_000)
    batch_size: int = setting(32, "Edge lists per step", guessed=True, ge=1, le=10_000)
    learning_rate: float = setting(1e-3, "Adam's, before cosine decay", guessed=True, gt=0)


class Analysis(Section):
    tree_mazes: int = setting(1000, "To fit the trees, and to test them", ge=8, le=MOST_MAZES)
    tree_depth: int = setting(3, "Of an edge's decision tree", guessed=True, ge=1, le=16)
    cases: int = setting(500, "Most mazes to edit", ge=1, le=MOST_MAZES)
    strengths: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Distinct] = setting(
        (0.25, 0.5, 1.0, 2.0, 4.0, 8.0),
        "Multiples of a latent's usual value, to choose from",
        min_length=1,
    )


class Settings(Shared):
    dictionary: Dictionary = Dictionary()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _the_dictionary_fits(self) -> Self:
        if self.dictionary.block >= self.model.layers - 1:
            raise ValueError("dictionary.block must come before the last block, or no edit is read")
        if (self.dictionary.top_k or 0) > self.dictionary.expansion * self.model.width:
            raise ValueError("dictionary.top_k is more than there are latents")
        if self.world.generator == "forkless":
            raise ValueError("edits need dead ends off the path, so the mazes must have forks")
        return self


PRESETS = {
    "smoke": Preset(
        SMOKE
        | under("dictionary", steps=2, batch_size=2)
        | under("analysis", tree_mazes=16, strengths=(1.0,)),
        seeds=1,
    ),
    "quick": Preset(
        QUICK
        | under("dictionary", steps=3000, batch_size=8, learning_rate=0.005, penalty=0.15)
        | under("analysis", tree_mazes=500, cases=300),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}

# The attention to an edge's earlier cells that makes a connectivity head. One that serves only
# even or only odd cells, as the paper's do, can reach one half.
CONNECTING = 0.25


def jobs(s: Settings) -> dict[str, Job]:
    world, d = world_of(s.world), s.dictionary

    def activations(context: Context) -> Array:
        maze_key, list_key, pick_key = jax.random.split(context.key, 3)
        mazes = world.sample(maze_key, d.batch_size, "train")
        posed = pose(world.lattice, list_key, mazes, world.most_edges)
        stream = edge_code.list_stream(d.block, context.parents["network"], posed)
        slots = stream.reshape(-1, *stream.shape[2:])
        if not world.fixed_edges:  # empty slots give way to copies of filled ones
            filled = (posed.listing[..., 0] != NOWHERE).ravel()
            slots = jax.random.choice(pick_key, slots, filled.shape, p=filled / filled.sum())
        return jnp.concatenate(slots)

    return network_jobs(s) | {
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
    world, (maze_key, case_key) = world_of(s.world), jax.random.split(key)
    fitted = draw(world, maze_key, "train", s.analysis.tree_mazes)
    validation = draw(world, maze_key, "validation", s.world.validation_mazes)
    test = draw(world, maze_key, "test", s.world.test_mazes)
    tuning, cases = (
        Cases(world.lattice, case_key, p, s.analysis.cases) for p in (validation, test)
    )
    found: dict[str, Any] = {**count_layouts(s, trained[s.model.positions[0]], test)}
    for scheme in s.model.positions:
        runs = trained[scheme], trained[f"{scheme}-dictionary"]
        found |= within(scheme, examine(s, *runs, (fitted, validation, test), tuning, cases))
    return found


def examine(
    s: Settings,
    solver: Trained,
    coder: Trained,
    sets: tuple[Posed, Posed, Posed],
    tuning: Cases,
    cases: Cases,
) -> dict[str, Any]:
    """The token, the heads and the strength are chosen on validation mazes."""
    lattice, block, depth = cases.lattice, s.dictionary.block, s.analysis.tree_depth
    network, dictionary, (fitted, validation, test) = solver.model, coder.model, sets
    trial, steering = (Steering(block, network, each) for each in (tuning, cases))
    token = int(np.nan_to_num(trial.patch_tokens()).argmax())
    tokens, judged = solve_all(lattice, network, test)
    found = {"exact": judged.exact.mean(), "token": token}

    few = take(test, slice(s.analysis.tree_mazes))
    rows = (
        edge_code.listed(lattice, block, network, fitted),
        edge_code.listed(lattice, block, network, few),
    )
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

    scores = edge_code.connectivity(lattice, block, network, validation)["scores"][token]
    heads = (scores > CONNECTING) | (scores == scores.max())
    found |= within("heads", attention | {"ov": edge_code.ov_norms(network, block)})
    found |= {
        "heads/count": np.sum(scores > CONNECTING),
        "heads/share": np.mean(scores > CONNECTING),
    }

    code = edge_code.code_of(dictionary, rows[0], token, trees[token])
    stream = rows[1].stream.reshape(-1, s.model.width)
    found |= within("dictionary", quality(dictionary, batches(stream, 4096))._asdict())
    found |= within("dictionary", spliced(lattice, block, network, dictionary, test, tokens))
    found |= {
        "trees/f1": np.nanmean(trees[token].f1),
        "trees/f1-by-edge": np.stack([each.f1 for each in trees]),
        "trees/latents": trees[token].latents.sum(1).mean(),
    }
    others = {
        "one-latent": (dictionary, 1),
        "random": (coder.untrained, depth),
        "one-random": (coder.untrained, 1),
    }
    for name, (coding, most) in others.items():
        found[f"trees/{name}"] = np.nanmean(edge_code.select(lattice, coding, rows, token, most).f1)
    agreed = edge_code.agreement(block, network, dictionary, code, heads, (few, rows[1]))

    tried = Switchboard(trial, dictionary, code)
    opened = [
        tried.added(1, each).judged.exact[trial.solved].sum() for each in s.analysis.strengths
    ]
    strength, board = (
        s.analysis.strengths[np.argmax(opened)],
        Switchboard(steering, dictionary, code),
    )
    found |= within("agreement", agreed) | {"add/strength": strength}
    return found | board.compare(strength) | board.crowd(strength)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    posed = draw(world_of(s.world), key, "test", count)
    return {"prompts": posed.prompts, **posed.maze._asdict()}


BOUNDS = (
    bounded(
        SHARE,
        "*/exact",
        "*/patched",
        "*/share",
        "*/trees/f1",
        "*/random",
        "*/remove",
        "*/crowd/tokens",
        "*/add/features",
    )
    | bounded(SIZE, "*/latents")
    | bounded(COSINE, "*/other-edges")
)


def claims(s: Settings) -> Iterator[Claim]:
    for scheme in s.model.positions:
        yield from claims_about(scheme, percolated=s.world.percolation > 0)
    if len(s.model.positions) == 2:
        alike = s.model.heads_with("learned") == s.model.heads_with("rotary")
        other = "all else equal" if alike else "and another number of heads"
        both: tuple[Rule, ...] = solves("learned"), solves("rotary")
        both += (Rule("learned/token", minus="rotary/token", above=-0.5, below=0.5),)
        yield Claim(
            "positions-shape-the-heads",
            f"With rotary positions, {other}, a larger share of the heads gathers edges.",
            (Rule("rotary/heads/share", minus="learned/heads/share", above=0.2),),
            control=("learned", "learned/heads/share"),
            requires=both,
        )
        yield Claim(
            "positions-shape-the-code",
            f"With learned positions, {other}, it takes more latents to name an edge.",
            (Rule("learned/trees/latents", minus="rotary/trees/latents", above=0.5),),
            control=("rotary", "rotary/trees/latents"),
            requires=(*both, *(Rule(f"{p}/trees/f1", above=0.8) for p in s.model.positions)),
        )


def claims_about(scheme: str, *, percolated: bool) -> Iterator[Claim]:
    def rule(metric: str, minus: str | None = None, **limits: Any) -> Rule:
        return Rule(f"{scheme}/{metric}", minus=minus and f"{scheme}/{minus}", **limits)

    def claim(name: str, text: str, *rules: Rule, control: tuple[str, str], **more: Any) -> Claim:
        return Claim(
            f"{scheme}-{name}",
            f"With {scheme} positions, {text}",
            rules,
            control=(control[0], f"{scheme}/{control[1]}"),
            requires=(solves(scheme), *more.pop("requires", ())),
            **more,
        )

    places = ("semicolon", "its semicolon", "second"), ("second", "its second cell", "semicolon")
    for place, words, rival in places:
        yield claim(
            f"edge-at-{place}",
            f"early heads gather each edge at {words}, where later blocks read it.",
            rule(f"{place}/patched", above=0.5, bounds=SHARE),
            rule(f"{place}/best-head", above=CONNECTING, bounds=SHARE),
            control=(rival, f"{rival}/patched"),
            extension=place == "second",
        )
    faithful = rule("dictionary/agreement", above=0.8, bounds=SHARE)
    yield claim(
        "features-name-edges",
        "a few of a sparse dictionary's latents name each edge, better than an untrained one's.",
        rule("trees/f1", above=0.9, bounds=SHARE),
        rule("trees/f1", "trees/random", above=0.1),
        control=("untrained dictionary", "trees/random"),
    )
    yield claim(
        "features-match-heads",
        "those latents point along what the heads write, and fade without the heads.",
        rule("agreement/same-edge", "agreement/other-edges", above=0.3),
        rule("agreement/left", below=0.5),
        rule("agreement/left-by-others", "agreement/left", above=0.2),
        control=("other edges", "agreement/other-edges"),
    )
    yield claim(
        "features-move-an-edge",
        "switching one edge's latents off and another's on gives the new maze's solution.",
        rule("move/features", above=0.5, bounds=SHARE),
        *(
            rule("move/features", f"move/{c}", above=0.3)
            for c in ("random", "useless", "reconstruction")
        ),
        control=("random latents", "move/random"),
        requires=(faithful,),
        extension=True,
    )
    yield claim(
        "on-beats-off",
        "switching an edge's latents on steers better than switching them off.",
        rule("paired/add", "paired/remove", above=0.1),
        rule("add/features", "add/random", above=0.1),
        rule("add/features-crossed", "add/useless-crossed", above=0.1),
        control=("off", "paired/remove"),
        requires=(faithful, rule("paired/cases", above=20)),
    )
    if percolated:  # training lists may then have any length
        return
    yield claim(
        "features-beat-tokens",
        "more edges than in training are used better as latents than as tokens.",
        rule("crowd/features", "crowd/tokens", above=0.1),
        rule("add/features", "add/random", above=0.1),
        control=("tokens", "crowd/tokens"),
        # Tokens would otherwise lose to the list's length, whatever its edges.
        requires=(faithful, rule("crowd/repeats", above=0.5)),
    )


def reported(text: str, value: float, margin: float, source: str) -> Published:
    return Published(text, value - margin, value + margin, source, second_hand=True)


PUBLISHED = {
    "learned/exact": reported("0.966", 0.966, 0.0005, "Stan"),
    "rotary/exact": reported("0.943", 0.943, 0.0005, "Terry"),
    "learned/heads/share": reported("3 of 8", 0.375, 0.0, "Stan"),
    "rotary/heads/share": reported("4 of 4", 1.0, 0.0, "Terry"),
    "learned/add/features": reported("about 0.35", 0.35, 0.05, "Stan"),
}

TOKEN_LABELS = ("B", ";", "C", "<-->")
CONDITIONS = {
    "features": "Edge's latents",
    "useless": "Useless edge",
    "random": "Random latents",
    "reconstruction": "Reconstruction only",
    "prompt": "Edited prompt",
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield token_chart(s, results)
    yield edge_chart(s, results)
    yield head_chart(s, results)
    yield ov_chart(s, results)
    yield dictionary_chart(s, results)
    yield edit_chart(s, results)
    yield strict_chart(s, results)
    yield example_chart(s, results)
    yield crowd_chart(s, results)


def compare(
    s: Settings, results: Results, panel: Panel, metrics: Mapping[str, str], *, seeds: bool = False
) -> None:
    """A point for each position scheme, under each label."""
    for index, scheme in enumerate(s.model.positions):
        samples = results.columns(f"{scheme}/{metric}" for metric in metrics.values())
        shift = 0.24 * index - 0.12 * (len(s.model.positions) - 1)
        panel.points([*metrics], samples, title(scheme), shift=shift)
        if seeds:
            x, colour = (
                np.arange(len(metrics)) + 2.2 * shift,
                panel.chart.look(title(scheme), "ours")[0],
            )
            panel.axes.plot(x, samples.T, ".", color=colour, markersize=2.5, clip_on=False)
    panel.axes.set_ylim(min(panel.axes.get_ylim()[0], 0), max(panel.axes.get_ylim()[1], 1.04))


def token_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Which token of A <--> B ; C <--> carries edge AB after block {s.dictionary.block}, with "
        "a dot for each seed. (a) One kind of token is patched from a maze in which an edge has "
        "moved, and the rollout solves that maze. (b) A least-squares probe names the edge. "
        "(c) Mean F1 of each edge's decision tree on the dictionary's latents."
    )
    chart = Chart("tokens", caption, columns=3)
    views = {"patched": "Patching", "probe": "Linear probe", "f1": "Decision trees"}
    for name, heading in views.items():
        panel = chart.panel(heading, x="Token", y="Success, accuracy or F1", bounds=SHARE)
        metrics = (f"{place}/{name}" for place in EDGE_TOKENS)
        compare(s, results, panel, dict(zip(TOKEN_LABELS, metrics, strict=True)), seeds=True)
    chart.share_rows()
    chart.legend()
    return chart


def edge_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"F1 of each edge's decision tree at each of its tokens, for seed "
        f"{results.measured_seeds[0]}. Edges within rows come first."
    )
    schemes = s.model.positions
    chart = Chart("edges", caption, height=0.7)
    for scheme in schemes:
        panel = chart.panel(title(scheme), x="Edge", y="Token")
        image = panel.heatmap(results[f"{scheme}/trees/f1-by-edge"][0], SHARE)
        panel.axes.set_yticks(range(len(TOKEN_LABELS)), TOKEN_LABELS)
    chart.colour_bar(image, "F1")
    return chart


def head_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Attention of block {s.dictionary.block}'s heads for seed {results.measured_seeds[0]}, by "
        "how many tokens back they look, from each token after the edge in A <--> B ; C <-->. Its "
        "cells are 0 and 2 back from B, 1 and 3 back from the semicolon, and so on. Parity: "
        "attention to them from the token that carries the edge, by whether a cell's row and "
        "column add up to an even number."
    )
    schemes = s.model.positions
    chart = Chart("heads", caption, columns=5)
    for scheme in schemes:
        by_offset, by_parity = (results[f"{scheme}/heads/by-{n}"][0] for n in ("offset", "parity"))
        for label, attention in zip(TOKEN_LABELS, by_offset, strict=True):
            panel = chart.panel(f"{scheme.title()} {label}", x="Tokens back", y="Head")
            image = panel.heatmap(attention, SHARE)
        token = int(results[f"{scheme}/token"][0])
        panel = chart.panel(f"{scheme.title()}, parity", x=f"From {TOKEN_LABELS[token]}", y="Head")
        panel.heatmap(by_parity[token], SHARE)
        panel.axes.set_xticks(range(2), ("even", "odd"))
    chart.share_rows()
    chart.colour_bar(image, "Attention")
    return chart


def ov_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The length of what each head of block {s.dictionary.block} writes for each cell's "
        f"embedding, over its longest, for seed {results.measured_seeds[0]}. A head that handled "
        "only even or odd cells would show a chessboard."
    )
    heads = [(p, head) for p in s.model.positions for head in range(s.model.heads_with(p))]
    columns = min(len(heads), 4)
    chart = Chart("ov", caption, columns=columns)
    for scheme, head in heads:
        norms = results[f"{scheme}/heads/ov"][0, head].reshape(s.world.side, -1)
        panel = chart.panel(f"{scheme.title()}, head {head}", x="", y="")
        image = panel.heatmap(norms / norms.max(), SHARE, "equal")
    chart.colour_bar(image, "Relative length")
    return chart


def dictionary_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a, b) The dictionary's explained variance, dead latents, and rollouts unchanged with its "
        "reconstruction spliced in; and F1 for naming an edge by a tree or by one latent, of this "
        "dictionary and an untrained one. (c) The cosine between an edge's latents and the "
        "heads' output for that or another edge. (d) How much of the latents is left when heads "
        "write what they wrote for another maze. A network with no other heads scores 1 for them."
    )
    chart = Chart("dictionary", caption, columns=2)
    views = {
        ("Dictionary", "Share", "dictionary"): {
            "Explained": "explained_variance",
            "Dead": "dead",
            "Unchanged": "agreement",
        },
        ("Naming an edge", "F1", "trees"): {
            "Tree": "f1",
            "One latent": "one-latent",
            "Tree,\nuntrained": "random",
            "One,\nuntrained": "one-random",
        },
        ("Latents and heads", "Cosine", "agreement"): {
            "Same edge": "same-edge",
            "Other edges": "other-edges",
        },
        ("With heads swapped", "Activation left", "agreement"): {
            "Connectivity heads": "left",
            "The others": "left-by-others",
        },
    }
    for (heading, y, group), metrics in views.items():
        panel = chart.panel(
            heading, x="", y=y, bounds=SHARE if y in ("Share", "F1") else (-1, np.inf)
        )
        compare(s, results, panel, {label: f"{group}/{name}" for label, name in metrics.items()})
    chart.legend()
    return chart


def edit_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Rollouts that solve the edited maze, among cases solved before the edit. On opens a "
        "shortcut, off closes it, and move puts it in the place of an edge of the old solution. A "
        "useless edge is one whose change would not alter the solution. Random latents change by "
        "the same amounts. Every list has as many edges as in training."
    )
    chart = Chart("edits", caption, columns=len(s.model.positions))
    edits = {"On": "add", "Off": "remove", "Move": "move"}
    for scheme in s.model.positions:
        panel = chart.panel(title(scheme), x="Edit", y="Solves the edited maze", bounds=SHARE)
        series = {
            label: results.columns(f"{scheme}/{edit}/{name}" for edit in edits.values())
            for name, label in CONDITIONS.items()
        }
        controls = [CONDITIONS[name] for name in CONDITIONS.keys() - {"features", "prompt"}]
        panel.side_by_side([*edits], series, controls)
        panel.axes.set_ylim(0, 1.04)
    chart.share_rows()
    chart.legend(3)
    return chart


def strict_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) How often a rollout crosses a wall whose latents are switched on, if that is a "
        "shortcut or a useless edge beside the path. (b) On and off on the same cases, which "
        "the network solves both with and without the shortcut in its list; and off as the paper "
        "tests it, from a list that is one edge longer than in training, if any of those is solved."
    )
    chart = Chart("strict", caption, columns=2)
    panel = chart.panel("Any edge attracts?", x="Switched on", y="Share of rollouts", bounds=SHARE)
    compare(
        s, results, panel, {"Shortcut": "add/features-crossed", "Useless": "add/useless-crossed"}
    )
    panel = chart.panel("On against off", x="Edit", y="Solves the edited maze", bounds=SHARE)
    compare(
        s,
        results,
        panel,
        {"On": "paired/add", "Off": "paired/remove", "Off, longer": "remove/longer-list"},
    )
    chart.legend()
    return chart


def example_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The first test case that seed {results.measured_seeds[0]} solved, not a chosen one. The "
        "prompt is the same in each row: only latents are switched. Black walls are the prompt's."
    )
    lattice, schemes = Lattice(s.world.side), s.model.positions
    chart = Chart("example", caption, columns=3)
    for scheme in schemes:
        layout, edges, paths, routes = (
            results[f"{scheme}/example/{name}"][0]
            for name in ("layout", "edges", "paths", "routes")
        )
        for index, heading in enumerate(("no edit", "shortcut on", "edge moved")):
            panel = chart.panel(f"{scheme.title()}, {heading}", x="", y="")
            draw_maze(panel, lattice, layout)
            for edge, opened in zip(edges[:index], (True, False), strict=False):
                mark_edge(panel, lattice, edge, opened=opened)
            draw_route(panel, lattice, paths[index], "Solution of the edited maze", "control")
            draw_route(panel, lattice, routes[index], "Rollout")
            draw_ends(panel, lattice, paths[0])
    chart.legend(3)
    return chart


def crowd_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "More edges than the maze had: a shortcut, and then edges that do not help. Success is the "
        "shorter solution. Repeating listed edges lengthens the list and leaves the maze as it "
        "was, so success there is the old solution."
    )
    chart = Chart("more-edges", caption, columns=len(s.model.positions))
    ways = {"features": "As latents", "tokens": "As tokens", "repeats": "Repeated tokens"}
    for scheme in s.model.positions:
        panel = chart.panel(title(scheme), x="Edges added", y="Exact rollouts", bounds=SHARE)
        for name, label in ways.items():
            samples = results[f"{scheme}/crowd/{name}-by-count"]
            role: Role = "control" if name == "repeats" else "ours"
            panel.curve(range(1, MOST_ADDED + 1), samples, label, role, marked=True)
        panel.axes.set_ylim(0, 1.04)
    chart.share_rows()
    chart.legend()
    return chart
