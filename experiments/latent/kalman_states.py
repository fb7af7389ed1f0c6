"""A two-layer linear predictor of a linear system holds the Kalman estimate in its hidden layer.

One job trains several predictors side by side, each masked down to its own window and width.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import inf
from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.ridge import reduced_rank
from toys.analysis.spectra import canonical_correlations, principal
from toys.plotting.charts import Chart
from toys.plotting.panels import Role
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import R2, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, Several, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.worlds.linear_systems import LinearSystem, Trajectory, Windows, random_system, windows
from toys.worlds.randomness import generator_of

PAPER = Paper(
    "Two-Layer Linear Auto-Regressive Models Estimate Latent States",
    authors=("Sattar", "Choi", "Maynard-Zhang", "Jedra", "Fazel", "Dean"),
    year=2026,
    arxiv="2606.12691",
)
DEPARTURES = (
    "Batches are drawn with replacement, for as many steps as the authors' 150 epochs take.",
    "Seeds share the authors' system, and differ in their trajectories and initial weights.",
    "The sweep over lengths aligns on a separate trajectory. The authors align on the test one.",
)
Sizes = Several[Annotated[int, Field(ge=1, le=64)]]
Lengths = Several[Annotated[int, Field(ge=150, le=1_000_000)]]


class World(Section):
    system: int = setting(0, "The seed that draws the system", ge=0)
    states: int = setting(4, "Size of the state", ge=1, le=64)
    inputs: int = setting(2, "Size of the input", ge=1, le=64)
    outputs: int = setting(3, "Size of the output", ge=1, le=64)
    radius: float = setting(1.0, "The dynamics' largest eigenvalue, in size", gt=0, le=1)
    damped_radius: float = setting(0.9, "That of the control system", gt=0, le=1)
    state_noise: float = setting(0.05, "Its variance", gt=0)
    output_noise: float = setting(0.1, "Its variance", gt=0)
    length: int = setting(10_000, "Of the training trajectory", ge=150, le=1_000_000)
    test_length: int = setting(1000, "Of the test trajectory", ge=150, le=1_000_000)


class Model(Section):
    width: int = setting(4, "Of the hidden layer", ge=1, le=64)
    lags: int = setting(10, "Past steps that it sees", ge=1, le=64)
    horizon: int = setting(5, "Steps that it predicts. Another model predicts one", ge=2, le=64)


class Train(Section):
    steps: int = setting(23_400, "Of Adam, and in proportion for other lengths", ge=0, le=MAX_STEPS)
    batch_size: int = setting(64, "Windows per step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(0.05, "At first; it falls by a tenth 75 times", gt=0)
    weight_decay: float = setting(1e-3, "Added to the gradient", ge=0)


class Sweep(Section):
    widths: Sizes = setting(tuple(range(1, 11)), "Each to try")
    width_rate: float = setting(0.01, "Their learning rate, which falls twice as fast", gt=0)
    lags: Sizes = setting((3, 5, 7, 10), "Each to try at every length")
    lengths: Lengths = setting((200, 1000, 7500, 20_000), "To try", guessed=True)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()
    sweep: Sweep = Sweep()

    @model_validator(mode="after")
    def _the_windows_fit_in_memory(self) -> Self:
        size = max(self.model.lags, *self.sweep.lags) * (self.world.inputs + self.world.outputs)
        size += self.model.horizon * self.world.outputs
        if size * max(self.world.length, self.world.test_length, *self.sweep.lengths) > 10**8:
            raise ValueError("a trajectory's windows may hold up to 100 million numbers")
        return self


PRESETS = {
    "smoke": Preset(
        under("world", length=200, test_length=200)
        | under("sweep", widths=(3, 4, 5), lags=(3,), lengths=(200, 400))
        | under("train", steps=4),
        seeds=1,
    ),
    "quick": Preset(),
    "paper": Preset(),
}

RECOVERIES = {"one-step": "One step", "horizon": "Horizon", "damped": "Damped, one step"}
READERS = {"untrained": "Untrained", "components": "Top components", "latest": "Latest output"}


class Predictors(NamedTuple):
    encoder: Float[Array, "cells features width"]
    decoder: Float[Array, "cells width targets"]


class Cell(NamedTuple):
    """One job. `shapes` has the lags and width of each of its predictors."""

    radius: float
    length: int
    horizon: int
    shapes: list[tuple[int, int]]
    rate: float
    decays: int = 75
    summed: bool = False  # the authors sum the error in some experiments, which weakens the decay

    @property
    def lags(self) -> int:
        return max(lags for lags, _ in self.shapes)


def cells(s: Settings) -> dict[str, Cell]:
    w, m = s.world, s.model
    usual = Cell(w.radius, w.length, m.horizon, [(m.lags, m.width)], s.train.learning_rate)
    by_width = [(m.lags, width) for width in sorted(s.sweep.widths)]
    by_lags = [(lags, m.width) for lags in sorted(s.sweep.lags)]
    return {
        "one-step": usual._replace(horizon=1, summed=True),
        "horizon": usual._replace(summed=True),
        "damped": usual._replace(horizon=1, summed=True, radius=w.damped_radius),
        "widths": usual._replace(shapes=by_width, rate=s.sweep.width_rate, decays=150),
    } | {f"length-{n}": usual._replace(length=n, shapes=by_lags) for n in sorted(s.sweep.lengths)}


def system_of(s: World, radius: float) -> LinearSystem:
    sizes = s.states, s.inputs, s.outputs
    return random_system(s.system, sizes, radius, (s.state_noise, s.output_noise))


def driven_at_random(system: LinearSystem, random: np.random.Generator, length: int) -> Trajectory:
    return system.run(random, system.random_inputs(random, length))


def seen_by(s: World, lags: int, most: int) -> np.ndarray:
    """Which features of a window of `most` steps belong to its last `lags`."""
    return np.hstack([np.repeat(np.arange(most) < lags, size) for size in (s.outputs, s.inputs)])


def jobs(s: Settings) -> dict[str, Job]:
    return {name: job(s, cell) for name, cell in cells(s).items()}


def job(s: Settings, cell: Cell) -> Job:
    lags, widths = np.transpose(cell.shapes)
    seen = np.array([seen_by(s.world, each, cell.lags) for each in lags])
    used, targets = np.arange(widths.max()) < widths[:, None], cell.horizon * s.world.outputs
    masks = Predictors(seen[..., None] & used[:, None], used[..., None].repeat(targets, 2))
    steps = min(round(s.train.steps * cell.length / s.world.length), MAX_STEPS)

    @lru_cache(1)
    def data(seed: int) -> dict[str, np.ndarray]:
        system, random = system_of(s.world, cell.radius), np.random.default_rng(seed)
        drawn = windows(driven_at_random(system, random, cell.length), cell.lags, cell.horizon)
        return {name: getattr(drawn, name).astype(np.float32) for name in ("past", "future")}

    def init(context: Context) -> Predictors:
        def weights(mask: Any, key: PRNGKeyArray) -> Array:
            bound = np.sqrt(6 / mask.sum(1).max(1), dtype=np.float32)[:, None, None]
            return jnp.where(
                mask, jax.random.uniform(key, mask.shape, minval=-bound, maxval=bound), 0
            )

        return Predictors(*map(weights, masks, jax.random.split(context.key)))

    def loss(model: Predictors, context: Context) -> Array:
        past, future = context.data["past"], context.data["future"]
        rows = jax.random.randint(context.key, (s.train.batch_size,), 0, len(past))
        encoder, decoder = map(jnp.multiply, model, masks)
        errors = jnp.square(past[rows] @ encoder @ decoder - future[rows])
        return errors.sum() if cell.summed else errors.mean((1, 2)).sum()

    rate = optax.exponential_decay(cell.rate, max(steps // cell.decays, 1), 0.9, staircase=True)
    optimizer = optax.chain(optax.add_decayed_weights(s.train.weight_decay), optax.adam(rate))
    return fit(init, loss, optimizer, steps=steps, data=data)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    random = generator_of(key)
    for name, cell in cells(s).items():
        analyse = recovery if name in RECOVERIES else by_width if name == "widths" else by_lags
        found |= within(name, analyse(s, cell, trained[name], random))
    return found


def test_windows(s: World, cell: Cell, random: np.random.Generator, *, sine: bool) -> list[Windows]:
    """Two trajectories under the authors' test input: one to align on, and one to score."""
    time, system = np.arange(s.test_length), system_of(s, cell.radius)
    drive = 2 * (time + 1) / s.test_length * (np.sin(2 * np.pi * time / 40) if sine else 1)
    inputs = drive[:, None].repeat(s.inputs, 1)
    return [windows(system.run(random, inputs), cell.lags, cell.horizon) for _ in range(2)]


def fresh_windows(s: World, cell: Cell, random: np.random.Generator) -> Windows:
    path = driven_at_random(system_of(s, cell.radius), random, s.length)
    return windows(path, cell.lags, cell.horizon)


def aligned(encoder: Any, fitted: Windows, scored: Windows) -> Float[np.ndarray, "count states"]:
    encoder = np.asarray(encoder, float)
    change_of_basis = np.linalg.lstsq(fitted.past @ encoder, fitted.estimates)[0]
    return np.asarray(scored.past @ encoder @ change_of_basis)


def training_windows(run: Trained) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(run.data["past"], float), np.asarray(run.data["future"], float)


def recovery(s: Settings, cell: Cell, run: Trained, random: np.random.Generator) -> dict[str, Any]:
    (past, future), system = training_windows(run), system_of(s.world, cell.radius)
    other, test = test_windows(s.world, cell, random, sine=True)
    fresh, (encoder, decoder) = fresh_windows(s.world, cell, random), jax.device_get(run.model)
    encoders = {
        "trained": encoder[0],
        "optimum": reduced_rank(past, future, s.model.width)[0],
        "untrained": np.asarray(run.untrained.encoder[0]),
        "components": principal(past).axes[:, : s.model.width],
        "latest": np.eye(past.shape[1], s.world.outputs),
    }
    found: dict[str, Any] = {}
    for name, each in encoders.items():
        for way, fitted in {"r2": other, "in-sample": test}.items():
            misses = np.square(aligned(each, fitted, test) - test.estimates)
            found[f"{name}/{way}"] = np.mean(1 - misses.mean(0) / test.estimates.var(0))
        found[f"{name}/missed"] = np.log10(1 - found[f"{name}/r2"])
        correlations = canonical_correlations(fresh.past @ each, fresh.estimates)
        found |= within(name, {"correlations": correlations, "weakest": correlations[-1]})
    exact = fresh.estimates @ system.observability(cell.horizon).T
    errors = (
        np.square(y - fresh.future).sum(1).mean()
        for y in (fresh.past @ encoder[0] @ decoder[0], exact)
    )
    return found | {
        **dict(zip(("loss", "filter-loss"), errors, strict=True)),
        "aligned": aligned(encoder[0], other, test)[-1000::4],
        "estimates": test.estimates[-1000::4],
    }


def by_width(s: Settings, cell: Cell, run: Trained, random: np.random.Generator) -> dict[str, Any]:
    """Mean squared errors. The held-out ones are over that of the Kalman predictor."""
    (past, future), fresh = training_windows(run), fresh_windows(s.world, cell, random)
    exact = fresh.estimates @ system_of(s.world, cell.radius).observability(cell.horizon).T
    floor = np.square(exact - fresh.future).mean()
    found: dict[str, Any] = {"floor": floor}
    for (_, width), *factors in zip(cell.shapes, *jax.device_get(run.model), strict=True):
        for name, (first, second) in {
            "trained": factors,
            "optimum": reduced_rank(past, future, width),
        }.items():
            held_out = np.square(fresh.past @ first @ second - fresh.future).mean() / floor
            training = np.square(past @ first @ second - future).mean()
            found |= within(f"{width}/{name}", {"held-out": held_out, "training": training})
    return found


def by_lags(s: Settings, cell: Cell, run: Trained, random: np.random.Generator) -> dict[str, Any]:
    (past, future), found = training_windows(run), {}
    other, test = test_windows(s.world, cell, random, sine=False)
    for (lags, width), encoder in zip(cell.shapes, run.model.encoder, strict=True):
        optimum, _ = reduced_rank(past * seen_by(s.world, lags, cell.lags), future, width)
        for name, each in {"trained": encoder, "optimum": optimum}.items():
            misses = aligned(each, other, test) - test.estimates
            found[f"{lags}/{name}"] = np.linalg.norm(misses, axis=1).mean()
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """One trajectory of `count` steps."""
    return driven_at_random(system_of(s.world, s.world.radius), generator_of(key), count)._asdict()


BOUNDS = (
    bounded(R2, "*/in-sample", "*/r2")
    | bounded(SHARE, "*/weakest")
    | bounded(SIZE, "widths/*/training", "length-*/trained")
)


def claims(s: Settings) -> Iterator[Claim]:
    predicting = {
        "one-step": "Predicting one step",
        "horizon": f"Predicting {s.model.horizon} steps",
    }
    for name, lead in predicting.items():
        yield Claim(
            f"{name}-in-sample",
            f"{lead}, the hidden layer gives the Kalman estimate, aligned on the test (R²).",
            (Rule(f"{name}/trained/in-sample", above=0.99, bounds=R2),),
            control=("untrained", f"{name}/untrained/in-sample"),
        )
    for name, lead in (predicting | {"damped": "Predicting one step of a damped system"}).items():
        yield Claim(
            name,
            f"{lead}, it does so aligned on another trajectory, with under half of any control's "
            "error.",
            (
                Rule(f"{name}/trained/r2", above=0.95, bounds=R2),
                *(
                    Rule(f"{name}/{c}/missed", minus=f"{name}/trained/missed", above=0.3)
                    for c in READERS
                ),
            ),
            control=("latest output", f"{name}/latest/r2"),
            extension=name == "damped",
        )
    for name, lead in predicting.items():
        yield Claim(
            f"{name}-whole-state",
            f"{lead}, the hidden layer holds the whole estimate (weakest canonical correlation).",
            (Rule(f"{name}/trained/weakest", above=0.9, bounds=SHARE),),
            control=("untrained", f"{name}/untrained/weakest"),
            extension=True,
        )
    short, long = (f"length-{pick(s.sweep.lengths)}/{max(s.sweep.lags)}" for pick in (min, max))
    if short != long:
        yield Claim(
            "longer",
            "The estimate's error falls with the length of the training trajectory.",
            (Rule(f"{short}/trained", minus=f"{long}/trained", above=0.1),),
            control=("at the longest", f"{long}/trained"),
        )
    n = s.world.states
    for name, lead in {"trained": "Training", "optimum": "Reduced-rank regression"}.items():
        if {n - 1, n, n + 1} <= set(s.sweep.widths):
            less, equal, more = (f"widths/{width}/{name}/held-out" for width in (n - 1, n, n + 1))
            yield Claim(
                f"{name}-finds-the-size",
                f"{lead} finds the state's size: held-out loss gains 1% there, and not beyond.",
                (Rule(less, minus=equal, above=0.01), Rule(equal, minus=more, below=0.01)),
                extension=name == "optimum",
            )


def of_ten(mean: float, deviation: float) -> Published:
    margin = 1.96 * deviation / 10**0.5
    text, source = f"{mean:g} (s.d. {deviation:g})", "Width notebook, lowest training loss"
    return Published(text, mean - margin, mean + margin, source)


PUBLISHED = {
    **{
        f"{name}/trained/in-sample": Published(f"{r2}", r2 - 5e-5, r2 + 5e-5, "Notebook, one run")
        for name, r2 in {"one-step": 0.9985, "horizon": 0.9981}.items()
    },
    **{
        f"widths/{width}/trained/training": of_ten(mean, deviation)
        for width, mean, deviation in zip(
            (1, 2, 3, 4, 5, 7, 10),
            (309.6, 0.666, 0.72, 0.618, 0.692, 0.621, 0.646),
            (168, 0.047, 0.057, 0.041, 0.059, 0.043, 0.052),
            strict=True,
        )
    },
    **{
        f"length-{length}/10/trained": Published(f"{low} to {high}", low, high, "Figure, by eye")
        for length, low, high in ((200, 0.9, 1.35), (20_000, 0.12, 0.22))
    },
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield state_chart(s, results)
    yield control_chart(s, results)
    yield sweep_chart(s, results)


def state_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The hidden layer of seed {results.measured_seeds[0]}'s {s.model.horizon}-step predictor "
        "against the Kalman estimate, on the test trajectory. It was aligned on another."
    )
    chart = Chart("states", caption, columns=4)
    for index in range(min(s.world.states, 4)):
        panel = chart.panel(f"Coordinate {index + 1}", x="Kalman", y="" if index else "Hidden")
        points = [results[f"horizon/{name}"][0, :, index] for name in ("estimates", "aligned")]
        panel.scatter(np.column_stack(points), "Hidden")
        panel.axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
        panel.axes.set_box_aspect(1)
    return chart


def control_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) Unexplained variance of the Kalman estimate, when aligned on another trajectory. "
        f"(b to d) Its canonical correlations with the hidden layer under random inputs, for each "
        f"predictor. The damped system has spectral radius {s.world.damped_radius:g}."
    )
    chart = Chart("controls", caption, columns=2)
    series = {"trained": "Trained", "optimum": "Reduced-rank optimum", **READERS}
    first = chart.panel("Alignment", x="", y="log10(1 - R²)")
    panels = [
        chart.panel(t, x="Direction", y="Correlation", bounds=SHARE) for t in RECOVERIES.values()
    ]
    for (reader, label), shift in zip(series.items(), np.linspace(-0.3, 0.3, 5), strict=True):
        role: Role = "control" if reader in READERS else "ours"
        missed = results.columns(f"{name}/{reader}/missed" for name in RECOVERIES)
        first.points(["One step", "Horizon", "Damped"], missed, label, role, shift=shift)
        for name, panel in zip(RECOVERIES, panels, strict=True):
            samples = results[f"{name}/{reader}/correlations"]
            panel.curve(1 + np.arange(s.world.states), samples, label, role, marked=True)
    chart.legend(3)
    return chart


def sweep_chart(s: Settings, results: Results) -> Chart:
    most, widths, lengths = max(s.sweep.lags), sorted(s.sweep.widths), sorted(s.sweep.lengths)
    caption = (
        "(a) The mean distance from the aligned hidden layer to the Kalman estimate, for each "
        f"number of lags. The optimum has {most}. (b) Held-out loss over the Kalman predictor's. "
        "Width 1 is left out: it cannot follow an oscillation."
    )
    chart = Chart("sweeps", caption, columns=2)
    panel = chart.panel("Length", x="Training steps observed", y="Error", bounds=(0, inf))
    for lags in sorted(s.sweep.lags):
        errors = results.columns(f"length-{n}/{lags}/trained" for n in lengths)
        panel.curve(lengths, errors, f"{lags} lags", marked=True)
    errors = results.columns(f"length-{n}/{most}/optimum" for n in lengths)
    panel.curve(lengths, errors, "Reduced-rank optimum", "control", marked=True)
    panel.logarithmic("x")
    panel, widths = (
        chart.panel("Width", x="Hidden units", y="Relative loss", bounds=SIZE),
        sorted({*widths} - {1} or {1}),
    )
    for name, label in {
        "trained": f"{s.model.lags} lags",
        "optimum": "Reduced-rank optimum",
    }.items():
        losses = results.columns(f"widths/{width}/{name}/held-out" for width in widths)
        panel.curve(widths, losses, label, "ours" if name == "trained" else "control", marked=True)
    panel.level(np.ones(1), "Kalman predictor")
    chart.legend()
    return chart
