"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, SIZE, Metric
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Distinct, Section, setting, under

PAPER = Paper(
    "Almost-Linear RNNs Yield Highly Interpretable Symbolic Codes in Dynamical Systems "
    "Reconstruction",
    authors=("Brenner", "Hemmer", "Monfared", "Durstewitz"),
    year=2024,
    arxiv="2410.14240",
    code="https://github.com/DurstewitzLab/ALRNN-DSR",
    full_names="Brenner, Manuel and Hemmer, Christoph Jürgen and Monfared, Zahra and "
    "Durstewitz, Daniel",
    venue="Advances in Neural Information Processing Systems",
)
HEADLINE = Headline("attractors")
DEPARTURES = (
    "Trajectories are integrated by LSODA, and not by RK45.",
    "Noise is added to the training trajectory once, where the authors draw it for every batch.",
    "The checkpoint is chosen among 40, on a trajectory of its own. The authors choose among 80, "
    "on the one that they report.",
    "The histograms have one more bin, for points outside the attractor's range. The authors drop "
    "those, which flatters a run that diverges.",
    "The Lyapunov exponent and the second true trajectory are our additions. The ECG and fMRI "
    "data are left out.",
)


class World(Section):
    system: Literal["lorenz", "rossler"] = setting("lorenz", "The chaotic system")
    points: int = setting(100_000, "Length of the training trajectory", ge=64, le=2_000_000)
    test_points: int = setting(100_000, "Length of a test trajectory", ge=64, le=2_000_000)
    noise: float = setting(0.05, "Noise on the training points, relative to their spread", ge=0)


class Model(Section):
    units: int = setting(20, "Number of units", ge=4, le=512)
    more: Annotated[tuple[Annotated[int, Field(ge=3, le=30)], ...], Distinct] = setting(
        (3,), "Numbers of ReLU units to train, besides 0, 1 and 2"
    )

    @model_validator(mode="after")
    def _the_units_exist(self) -> Self:
        if max(self.more, default=0) > self.units:
            raise ValueError("model.more cannot ask for more than model.units")
        return self


class Train(Section):
    steps: int = setting(100_000, "Number of RAdam steps", ge=0, le=MAX_STEPS)
    batch_size: int = setting(16, "Number of windows in a step", ge=1, le=MAX_BATCH)
    window: int = setting(200, "Number of points in a window", ge=1, le=10_000)
    forcing: int = setting(16, "Steps between two showings of the true state", ge=1, le=10_000)
    learning_rate: float = setting(1e-3, "Learning rate at the start", gt=0)
    final_rate: float = setting(1e-5, "Learning rate at the end of an exponential decay", gt=0)
    clip_norm: float | None = setting(None, "Largest gradient norm; none does not clip", gt=0)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()

    @model_validator(mode="after")
    def _a_window_fits(self) -> Self:
        if self.train.window >= self.world.points:
            raise ValueError("train.window must be less than world.points")
        return self


PRESETS = {
    "smoke": Preset(
        under("world", points=200, test_points=200)
        | under("model", units=5, more=())
        | under("train", steps=2, batch_size=2, window=8, forcing=4),
        seeds=1,
    ),
    "quick": Preset(
        under("train", steps=50_000, window=128, learning_rate=0.002) | {"model.more": ()}
    ),
    "rossler": Preset(
        {"world.system": "rossler"}
        | under("train", steps=150_000, window=300, forcing=8, learning_rate=0.005)
    ),
    "paper": Preset(),
}


def relu_counts(s: Settings) -> list[int]:
    return [0, 1, 2, *sorted(s.model.more)]


def fewest(s: Settings) -> int:
    """How many ReLU units the paper finds that the system needs."""
    return 2 if s.world.system == "lorenz" else 1


# A key starts with "relu-2" for a network with two ReLU units, or "truth" for the floor.
geometry = Metric("geometry", "State-space divergence", SIZE)
spectrum = Metric("spectrum", "Spectral distance", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    enough, lorenz = f"relu-{fewest(s)}", s.world.system == "lorenz"
    fewer = [f"relu-{count}" for count in reversed(range(fewest(s)))]
    close = geometry.of(enough) < 8  # a run that misses Lorenz's attractor altogether has 16
    yield Claim(
        "few-units-suffice",
        "An RNN with two ReLU units reproduces Lorenz's attractor, and one with one or none does "
        "not."
        if lorenz
        else "An RNN with one ReLU unit reproduces Rössler's attractor, and a linear one does not.",
        [
            *(each - geometry.of(enough) > 2 for each in geometry.over(fewer)),
            *(each - spectrum.of(enough) > 0 for each in spectrum.over(fewer)),
            close,
        ],
        control=("one fewer", geometry.of(fewer[0])),
        kind="headline",
    )
    yield Claim(
        "fewest-regions",
        f"It divides the attractor into {'three' if lorenz else 'two'} linear regions (fraction of "
        "seeds).",
        [Metric("fewest-regions", "Fraction of seeds", FRACTION, binary=True) > 0.5],
        requires=[close],
    )
    exponent = Metric("lyapunov", "Lyapunov exponent")
    yield Claim(
        "chaotic",
        "Its free run is chaotic, and no long cycle (Lyapunov exponent, in the system's time).",
        [exponent.of(enough) > (0.3 if lorenz else 0.02)],
        control=("linear", exponent.of("relu-0")),
        requires=[close],
        kind="extension",
    )


# Both distances depend on a run's length, and the authors' tutorial has a short one.
PUBLISHED = {
    metric.of("relu-2/short"): Published.printed(value, "One run of the tutorial", settings=None)
    for metric, value in ((geometry, "3.52"), (spectrum, "0.143"))
}
