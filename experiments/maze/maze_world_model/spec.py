"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from toys.runs.claims import Claim, Kind, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import COSINE, FRACTION, SIZE, Metric, Rule
from toys.runs.settings import Distinct, Section, setting, under

from ..settings import (
    LONG,
    MOST_MAZES,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    Shared,
    by_kind,
    exact,
    solves,
)

PAPER = Paper(
    "Transformers Use Causal World Models in Maze-Solving Tasks",
    authors=("Spies", "Edwards", "Ivanitskiy", "Skapars", "Räuker", "Inoue", "Russo", "Shanahan"),
    year=2024,
    arxiv="2412.11867",
    full_names="Spies, Alex F. and Edwards, William and Ivanitskiy, Michael I. and Skapars, "
    "Adrians and Räuker, Tilman and Inoue, Katsumi and Russo, Alessandra and "
    "Shanahan, Murray",
    venue="ICLR Workshop on World Models: Understanding, Modelling and Scaling",
    venue_year=2025,
)
HEADLINE = Headline("edits", "long")
DEPARTURES = (
    *SHARED_DEPARTURES,
    "There is one kind of maze, where the authors mix full 5x5 and sparse 6x6 ones.",
    "Latents are read and edited at whichever of the four tokens from an edge's second cell on "
    "steers best when patched, on validation mazes. The authors use the semicolon.",
    "The dictionary is trained on the edge list alone, with no ghost gradients.",
    "The four controls of an edit, editing all of an edge's latents, moving an edge, repeating "
    "edges, and removal from a list of the usual length are our additions.",
)


class Dictionary(Section):
    block: int = setting(0, "The block whose output is encoded and edited", ge=0)
    expansion: int = setting(4, "Number of latents for each dimension", guessed=True, ge=1, le=64)
    penalty: float = setting(0.1, "Weight of the latents' L1 norm", guessed=True, ge=0)
    top_k: int | None = setting(None, "Keeps only so many latents active; none keeps all", ge=1)
    steps: int = setting(20_000, "Number of optimiser steps", guessed=True, ge=0, le=10_000_000)
    batch_size: int = setting(32, "Number of edge lists in a step", guessed=True, ge=1, le=10_000)
    learning_rate: float = setting(1e-3, "Adam's rate, before its cosine decay", guessed=True, gt=0)


class Analysis(Section):
    tree_mazes: int = setting(1000, "Mazes to fit the trees, and to test them", ge=8, le=MOST_MAZES)
    tree_depth: int = setting(3, "Depth of an edge's decision tree", guessed=True, ge=1, le=16)
    cases: int = setting(500, "Largest number of mazes to edit", ge=1, le=MOST_MAZES)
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
    "long": Preset(
        LONG | under("dictionary", steps=6000, batch_size=8, learning_rate=0.005), seeds=6
    ),
    "paper": Preset(seeds=4),
}

# The attention to an edge's earlier cells that makes a connectivity head. One that serves only
# even or only odd cells, as the paper's do, can reach one half.
CONNECTING = 0.25
PATCHED = 0.5  # how often patching a token must move an edge, for that token to carry it

fraction = Metric("", bounds=FRACTION)


def claims(s: Settings) -> list[Claim]:
    stated = [claim for scheme in s.model.positions for claim in claims_about(s, scheme)]
    return by_kind(stated + ([*comparisons(s)] if len(s.model.positions) == 2 else []))


def comparisons(s: Settings) -> Iterator[Claim]:
    """The paper's two networks differ in their heads as well as in their positions."""
    alike = s.model.heads_with("learned") == s.model.heads_with("rotary")
    other = "all else equal" if alike else "and another number of heads"
    both = solves("learned"), solves("rotary")
    revised = "each network is now read at its own token, where both had to use the same one"
    learned, rotary = fraction.over(["learned", "rotary"], "heads/share")
    yield Claim(
        "positions-shape-the-heads",
        f"With rotary positions, {other}, a larger fraction of the heads gathers edges.",
        [rotary - learned > 0.2],
        control="learned",
        requires=both,
        revised=revised,
    )
    learned, rotary = Metric("trees/latents", bounds=SIZE).over(["learned", "rotary"])
    yield Claim(
        "positions-shape-the-code",
        f"With learned positions, {other}, it takes more latents to name an edge.",
        [learned - rotary > 0.5],
        control="rotary",
        requires=[*both, *(f1 > 0.8 for f1 in fraction.over(s.model.positions, "trees/f1"))],
        revised=revised,
    )


def claims_about(s: Settings, scheme: str) -> Iterator[Claim]:
    """The paper's Stan has learned positions, and its Terry rotary ones."""
    learned = scheme == "learned"
    of_stan_only: Kind = "paper" if learned else "extension"
    own = fraction.of(scheme)

    def claim(kind: Kind, name: str, text: str, *rules: Rule, **options: Any) -> Claim:
        options["requires"] = [solves(scheme), *options.get("requires", [])]
        statement = f"With {scheme} positions, {text}"
        return Claim(f"{scheme}-{name}", statement, rules, kind=kind, **options)

    def gathered_at(place: str) -> tuple[Rule, Rule]:
        return own / place / "patched" > PATCHED, own / place / "best-head" > CONNECTING

    def in_some_seeds(name: str) -> Rule:
        return Metric(f"{scheme}/{name}", bounds=FRACTION, binary=True) > 0

    faithful = own / "dictionary/agreement" > 0.8
    on = own / "add/features"
    beats_random = on - own / "add/random" > 0.1
    yield claim(
        "headline" if learned else "paper",
        "features-steer",
        "switching on the dictionary features of a closed edge sends the path through it, more "
        "often than random features do.",
        beats_random,
        on - own / "add/reconstruction" > 0.1,
        control="random latents",
        requires=[faithful],
    )

    # Heads
    yield claim(
        of_stan_only,
        "edge-at-semicolon",
        "early heads gather each edge at its semicolon, where later blocks read it.",
        *gathered_at("semicolon"),
        control=("second cell", own / "second/patched"),
    )
    if learned:
        yield claim(
            "extension",
            "edge-at-second",
            "early heads gather each edge at its second cell, where later blocks read it.",
            *gathered_at("second"),
            control=("semicolon", own / "semicolon/patched"),
        )
    else:
        yield claim(
            "paper",
            "some-use-the-semicolon",
            "some networks gather each edge at its semicolon (fraction of seeds).",
            in_some_seeds("semicolon/carries"),
            control=("second cell", own / "second/patched"),
            revised="the token varies by seed, and the paper shows one such network",
        )
    yield claim(
        "extension",
        "edge-at-one-token",
        "early heads gather each edge at one token, which is found on validation mazes.",
        *gathered_at("carrier"),
        control=("reconstruction only", own / "move/reconstruction"),
    )
    yield claim(
        of_stan_only,
        "even-and-odd-heads",
        "some networks have one head for even cells and another for odd ones (fraction of seeds).",
        in_some_seeds("parity/found"),
        control=("untrained", own / "untrained/parity/found"),
    )

    # The dictionary
    yield claim(
        "paper",
        "features-name-edges",
        "a decision tree names each edge from a few of a sparse dictionary's latents (F1).",
        own / "trees/f1" > 0.9,
        control=("untrained dictionary", own / "trees/random"),
        revised="a lead of 0.1 over an untrained dictionary, which scores 0.98, was impossible",
    )
    if not s.dictionary.top_k:  # which makes an untrained dictionary sparse too
        yield claim(
            "extension",
            "features-fire-on-edges",
            "which latents are active names an edge, better than in an untrained dictionary.",
            own / "firing/f1" - own / "firing/random" > 0.1,
            control="untrained dictionary",
        )
    same, others = Metric("", bounds=COSINE).over(scheme, "agreement", ["same-edge", "other-edges"])
    left, left_by_others = Metric("").over(scheme, "agreement", ["left", "left-by-others"])
    yield claim(
        "paper",
        "features-match-heads",
        "an edge's latents point along what the heads write, and fade without the heads.",
        same - others > 0.3,
        left < 0.5,
        left_by_others - left > 0.2,
        control="other edges",
    )

    # Interventions
    for name, move, latents, revised in (
        ("features-move-an-edge", "move", "the tree's latents", None),
        ("all-features-move-an-edge", "all/move", "all the latents", "a tree leaves some out"),
    ):
        moved, *controls = fraction.over(
            scheme, move, ["features", "random", "useless", "reconstruction"]
        )
        yield claim(
            "extension",
            name,
            f"switching {latents} of one edge off and of another on gives the new solution.",
            moved > 0.5,
            *(moved - control > 0.3 for control in controls),
            control="random latents",
            requires=[faithful],
            revised=revised,
        )
    yield claim(
        "extension",
        "on-beats-off",
        "at one length of list, switching an edge's latents on changes the path more often than "
        "switching them off.",
        own / "paired/add" - own / "paired/remove" > 0.1,
        beats_random,
        own / "add/features-crossed" - own / "add/useless-crossed" > 0.1,
        control="off",
        requires=[faithful, Metric(f"{scheme}/paired/cases") > 20],
    )
    if not learned or s.world.percolation:  # a percolated list may have any length in training
        return
    yield claim(
        "paper",
        "on-beats-off-papers-way",
        "switching an edge's latents on changes the path more often than switching off those of "
        "an edge that was added to the list.",
        on - own / "remove/papers-way" > 0.1,
        beats_random,
        control="off",
        requires=[faithful],
        revised="the paper removes an edge from a longer list",
    )
    yield claim(
        "paper",
        "features-beat-tokens",
        "more edges than in training are used better as latents than as tokens.",
        own / "crowd/features" - own / "crowd/tokens" > 0.1,
        beats_random,
        control="tokens",
        requires=[faithful],
        revised="our check of the list's length excluded the paper's own finding",
    )
    yield claim(
        "extension",
        "solves-longer-lists",
        "the network still solves a list that is made longer by repeating its edges.",
        own / "crowd/repeats" > 0.5,
        control=("new edges", own / "crowd/tokens"),
    )


PUBLISHED = {
    exact.of("learned"): Published.printed("0.966", "Stan", second_hand=True),
    exact.of("rotary"): Published.printed("0.943", "Terry", second_hand=True),
    fraction.of("learned/heads/share"): Published("3 of 8", 0.375, 0.375, "Stan", second_hand=True),
    fraction.of("rotary/heads/share"): Published("4 of 4", 1.0, 1.0, "Terry", second_hand=True),
    fraction.of("learned/add/features"): Published.about(0.35, 0.05, "Stan", second_hand=True),
}
