"""The paper's citation, settings, presets and claims."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from toys.runs.claims import Claim
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import SIZE, Metric
from toys.runs.settings import Section, Several, setting

PAPER = Paper(
    "Universality of Linear Recurrences Followed by Non-linear Projections: Finite-Width "
    "Guarantees and Benefits of Complex Eigenvalues",
    authors=("Orvieto", "De", "Gulcehre", "Pascanu", "Smith"),
    year=2023,
    arxiv="2307.11888",
    analogue=True,
    full_names="Orvieto, Antonio and De, Soham and Gulcehre, Caglar and Pascanu, Razvan and "
    "Smith, Samuel L.",
    venue="International Conference on Machine Learning",
    venue_year=2024,
)
HEADLINE = Headline("reconstruction")
DEPARTURES = (
    "Only the paper's abstract and opening were read. The settings are ours, and no number is "
    "compared with a published one.",
    "Errors are measured on Gaussian sequences, which have no structure to help a decoder. The "
    "pictures are our sprites.",
    "The MLP that the paper puts after the recurrence is left out. The claims are about the "
    "memory.",
)


class World(Section):
    side: int = setting(
        16, "Side of a picture; a sequence has a number for each pixel", guessed=True, ge=2, le=48
    )
    test_sequences: int = setting(256, "Sequences behind every error", ge=1, le=1000)


class Model(Section):
    units: int = setting(
        256,
        "Number of complex units; a real network has twice as many",
        guessed=True,
        ge=1,
        le=4096,
    )
    radius: float = setting(0.99, "Least modulus of an eigenvalue", guessed=True, ge=0, le=1)
    wedge: float = setting(0.1, "Fraction of the phases that the narrow control has", gt=0, le=1)


class Analysis(Section):
    cutoff: float = setting(
        1e-7, "Relative size under which the decoder drops singular values", gt=0, lt=1
    )
    radii: Several[Annotated[float, Field(ge=0, le=1)]] = setting(
        (0.0, 0.5, 0.8, 0.9, 0.95), "Other least moduli to compare with"
    )
    sizes: Several[Annotated[float, Field(gt=0, le=8)]] = setting(
        (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0), "Numbers in the state for each input, to compare"
    )


class Settings(Section):
    world: World = World()
    model: Model = Model()
    analysis: Analysis = Analysis()


PRESETS = {
    "smoke": Preset({"world.side": 6, "model.units": 36, "world.test_sequences": 4}, seeds=1),
    "quick": Preset(),
    "paper": Preset(),
}

KINDS = {"complex": "Complex", "real": "Real", "narrow": "Complex, narrow phases"}
error = Metric("error", "Squared error", SIZE)  # as a fraction of the input's variance
condition = Metric("condition", "log₁₀ condition number", SIZE)


def radii(s: Settings) -> list[float]:
    return sorted({*s.analysis.radii, s.model.radius})


def claims(s: Settings) -> Iterator[Claim]:
    best_real = error.of("real/best")
    yield Claim(
        "complex-remembers",
        "With complex eigenvalues near the unit circle, a linear map rebuilds the whole input from "
        "an RNN's last state. With twice as many real ones it does not.",
        [error.of("complex") < 0.01, best_real - error.of("complex") > 0.25],
        control=("real, at their best modulus", best_real),
        kind="headline",
    )
    yield Claim(
        "radius-conditions",
        "Eigenvalues nearer to the unit circle make the input over ten times easier to read "
        "(log₁₀ of the condition number).",
        [condition.of("complex/widest") - condition.of("complex") > 1],
        control="near the circle",
    )
    yield Claim(
        "phases-must-spread",
        "Being near the circle is not enough: with phases in a narrow wedge, much of the input is "
        "lost.",
        [error.of("narrow") - error.of("complex") > 0.25],
        control="all phases",
        kind="extension",
    )
