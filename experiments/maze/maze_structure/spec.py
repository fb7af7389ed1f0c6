"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import Any

from toys.runs.claims import Claim, Kind, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import COSINE, FRACTION, Metric, Rule
from toys.runs.settings import Section, setting, under

from ..settings import (
    LONG,
    MOST_MAZES,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    Models,
    Shared,
    World,
    by_kind,
    exact,
    solves,
)

PAPER = Paper(
    "Structured World Representations in Maze-Solving Transformers",
    authors=("Ivanitskiy", "Spies", "Räuker", "others"),
    year=2023,
    arxiv="2312.02566",
    code="https://github.com/understanding-search/structured-representations-maze-transformers",
    full_names="Ivanitskiy, Michael Igorevich and Spies, Alex F. and Räuker, Tilman and "
    "Corlouer, Guillaume and Mathwin, Chris and Quirke, Lucia and Rager, Can and "
    "Shah, Rusheb and Valentine, Dan and Diniz Behn, Cecilia and Inoue, Katsumi and"
    " Wu Fung, Samy",
    venue="UniReps: the First Workshop on Unifying Representations in Neural Models",
)
HEADLINE = Headline("one-token", "long")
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
    snapshot_mazes: int = setting(
        2000, "Mazes for the probes at each stage of training", ge=8, le=MOST_MAZES
    )
    file: str = setting("", "A file of maze-dataset's mazes, to be solved as well")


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
    "long": Preset(LONG, seeds=4),
    "hallway": Preset(
        under("world", side=7, generator="forkless")
        | under("model", layers=6, width=128, heads=4, mlp_width=512, **initial_scale(0.071)),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}

# A key starts with the position encoding, and then "untrained" for the control.
accuracy = Metric("accuracy", "Accuracy per wall", FRACTION)  # of the inner walls
with_border = Metric("with-border", "Accuracy per wall", FRACTION)
token_counts = Metric("token-counts", "Accuracy per wall", FRACTION)
attention = Metric("", "Attention", FRACTION)
correlation = Metric("embeddings/correlation", bounds=COSINE)


def claims(s: Settings) -> list[Claim]:
    return by_kind(claim for scheme in s.model.positions for claim in claims_about(s, scheme))


def claims_about(s: Settings, scheme: str) -> Iterator[Claim]:
    """Both of the paper's networks have learned positions, so a rotary one is an extension."""
    works = solves(scheme)
    if s.world.generator == "forkless":  # the authors' own hallway seldom gets a whole path right
        works = Metric(f"{scheme}/next-step", bounds=FRACTION) > 0.8

    def claim(kind: Kind, name: str, statement: str, *rules: Rule, **options: Any) -> Claim:
        kind = kind if scheme == "learned" or kind == "check" else "extension"
        options.setdefault("requires", [works])
        statement = f"With {scheme} positions, {statement}"
        return Claim(f"{scheme}-{name}", statement, rules, kind=kind, **options)

    def beats_untrained(metric: Metric, margin: float) -> Rule:
        return metric.of(scheme) - metric.of(scheme, "untrained") > margin

    def untrained(metric: Metric) -> tuple[str, Metric]:
        return "untrained", metric.of(scheme, "untrained")

    yield claim(
        "headline",
        "walls-at-one-token",
        "a linear probe reads the maze's walls from a single token, better than from an "
        "untrained network or from token counts.",
        with_border.of(scheme, "one-token") > 0.9,
        beats_untrained(accuracy.of("one-token"), 0.05),
        accuracy.of(scheme, "one-token") - token_counts > 0,
        control=untrained(with_border.of("one-token")),
    )
    yield claim(
        "paper",
        "spatial-embeddings",
        "cells that are farther apart on the grid have embeddings farther apart.",
        correlation.of(scheme) > 0.2,
        beats_untrained(correlation, 0.2),
        control="untrained",
    )
    to_open, to_walled = attention.over("attention", ["open", "walled"])
    yield claim(
        "paper",
        "adjacency-head",
        "one head attends to the cells that can come next, and not to walled neighbours.",
        to_open.of(scheme) - to_walled.of(scheme) > 0.1,
        beats_untrained(to_open, 0.1),
        control="walled neighbour",
    )
    onward, apart = attention.over("edge-attention", ["onward", "apart"])
    yield claim(
        "extension",
        "edge-head",
        "one head attends to the tokens that carry the current cell's onward edges.",
        onward.of(scheme) - apart.of(scheme) > 0.1,
        beats_untrained(onward, 0.1),
        control="other edges",
    )
    if scheme == "learned":
        yield claim(
            "paper",
            "walls-at-path-start",
            "a linear probe reads over 90% of the walls at <PATH_START>, counting the border.",
            with_border.of(scheme, "walls") > 0.9,
            beats_untrained(accuracy.of("walls"), 0.05),
            control=untrained(with_border.of("walls")),
            revised="the paper counts the border and does not compare with token counts",
        )
        together = Metric("walls/with-counts", bounds=FRACTION)
        yield claim(
            "extension",
            "walls-add-to-counts",
            "<PATH_START> holds walls that token counts do not: both together read 5 points more.",
            together.of(scheme) - token_counts > 0.05,
            control=untrained(together),
        )
    for name, probe, token in (
        ("linear-walls", accuracy.of("walls"), "<PATH_START>"),
        ("walls-at-list-end", accuracy.of("list-end"), "<ADJLIST_END>"),
    ):
        yield claim(
            "extension",
            name,
            f"a probe at {token} reads over 90% of inner walls, 5 points more than token counts.",
            probe.of(scheme) > 0.9,
            beats_untrained(probe, 0.05),
            probe.of(scheme) - token_counts > 0.05,
            control=("token counts", token_counts),
        )
    if not s.model.checkpoint:
        yield claim(
            "extension",
            "forms-with-solving",
            "solving and the probe at <PATH_START> make half of their rise within a tenth of the "
            "run of each other.",
            Metric(f"{scheme}/training/lag").between(-0.1, 0.1),
            requires=[works, Metric(f"{scheme}/training/walls-gain") > 0.05],
        )
    if s.analysis.file:
        ours, walk = exact.over("file", [scheme, "walk"])
        statement = "it solves the file's mazes that fit its grid."
        rules = ours > 0.9, ours - walk > 0.05
        yield claim(
            "extension", "solves-the-file", statement, *rules, control="random walk", requires=[]
        )
    layouts = "random" if s.model.checkpoint else "unseen"  # a file does not say what it has seen
    yield claim(
        "check",
        "solves",
        f"the network finds the shortest path in {layouts} layouts.",
        exact.of(scheme) > 0.9,
        exact.of(scheme) - exact.of("walk") > 0.3,
        control="random walk",
        requires=[Metric("layouts/both") < 0.5],
    )
    yield claim(
        "check",
        "probe-finds-walls",
        "the same probe reads the walls from the mean of the tokens that carry the edges.",
        accuracy.of(scheme, "edge-mean") > 0.95,
        control=untrained(accuracy.of("edge-mean")),
    )


PUBLISHED = {
    correlation.of("learned"): Published(
        "0.368 and 0.506", 0.368, 0.506, "the notebooks of jirpy and hallway", settings=None
    ),
    with_border.of("learned/walls"): Published(
        "above 0.9", 0.9, 1.0, "jirpy, layer 2", second_hand=True, settings=None
    ),
}
