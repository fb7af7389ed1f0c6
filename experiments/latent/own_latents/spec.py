"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, SIZE, Metric
from toys.runs.settings import Section, Several, setting, under

PAPER = Paper(
    "Learn from your own latents and not from tokens: A sample-complexity theory",
    authors=("Korchinski", "Favero", "Wyart"),
    year=2026,
    arxiv="2605.27734",
    code="https://github.com/pcsl-epfl/learn-from-latents-not-tokens",
    full_names="Korchinski, Daniel J. and Favero, Alessandro and Wyart, Matthieu",
)
HEADLINE = Headline("collapse")
DEPARTURES = (
    "Only the paper's clustering algorithm is run. Its neural version and data2vec are left out.",
    "Accuracy is on fresh strings, where the authors score the training sample.",
    "The threshold is interpolated where accuracy is half way from chance to 1. The authors fit a "
    "logistic curve.",
    "The same algorithm with raw tokens as its context is our control. The paper takes the cost of "
    "token prediction from earlier work.",
)
MOST_TOKENS = 2**30  # in one grammar's sample, of which each takes a few bytes


class World(Section):
    symbols: int = setting(8, "Number of symbols at each level (v)", ge=2, le=16)
    branching: int = setting(3, "Number of symbols that each is rewritten as (s)", ge=2, le=4)
    depth: int = setting(5, "Number of levels of rules (L)", ge=3, le=8)
    synonyms: Several[Annotated[int, Field(ge=2, le=64)]] = setting(
        (6, 8, 12, 16, 22, 32), "Numbers of rules for each symbol (m) to compare"
    )

    @model_validator(mode="after")
    def _the_rules_exist(self) -> Self:
        if len(self.synonyms) < 2:
            raise ValueError("world.synonyms needs two values, to fit an exponent")
        if max(self.synonyms) >= self.symbols ** (self.branching - 1):
            raise ValueError("world.synonyms must be under world.symbols to the branching less one")
        return self


class Analysis(Section):
    most: float = setting(16.0, "Largest sample, in units of vm³", gt=0, le=1000)
    sizes: int = setting(11, "Sample sizes, down from there by factors of √2", ge=2, le=32)
    restarts: int = setting(100, "Number of restarts of k-means", ge=1, le=1000)
    test_strings: int = setting(1000, "Number of fresh strings to parse", ge=8, le=100_000)


class Settings(Section):
    world: World = World()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _the_sample_fits(self) -> Self:
        w = self.world
        strings = self.analysis.most * w.symbols * max(w.synonyms) ** 3
        if strings * w.branching**w.depth > MOST_TOKENS:
            raise ValueError(
                f"a sample may have {MOST_TOKENS:,} tokens, so lower analysis.most, world.depth or "
                "world.synonyms"
            )
        return self


PRESETS = {
    "smoke": Preset(
        under("world", symbols=4, depth=4, synonyms=(3, 4))
        | under("analysis", sizes=3, restarts=2, test_strings=100),
        seeds=1,
    ),
    "quick": Preset(
        under("world", synonyms=(6, 8, 12, 16, 22))
        | under("analysis", most=8.0, sizes=9, restarts=30),
        seeds=12,
    ),
    "paper": Preset(),
}

CONTEXTS = {"latents": "Own latents", "tokens": "Tokens"}
SHALLOWEST = 3


def multiples(s: Settings) -> np.ndarray:
    """The sample sizes, in units of vm³."""
    return np.asarray(s.analysis.most * 2 ** (np.arange(1 - s.analysis.sizes, 1) / 2))


accuracy = Metric("accuracy", "Accuracy below the root", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    ours, tokens = accuracy.over(CONTEXTS)
    yield Claim(
        "latents-recover-the-tree",
        "Predicting its own latents, a learner recovers a grammar's tree from a sample that grows "
        "as vm³. Predicting tokens, it does not.",
        [ours > 0.9, ours - tokens > 0.5, Metric("latents/exponent").between(2.5, 3.5)],
        control="tokens",
        kind="headline",
    )
    if s.world.depth > SHALLOWEST:
        yield Claim(
            "depth-is-cheap",
            "Each further level takes under twice the samples, where tokens are said to need m "
            "times as many (factor for each level).",
            [Metric("latents/per-level", "Factor", SIZE) < 2],
            requires=[ours > 0.9],
        )


PUBLISHED = {
    Metric("latents/constant", bounds=SIZE): Published.printed(
        "1.6", "The guide line of Figure 3", settings=None
    ),
}
