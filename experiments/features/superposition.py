"""With sparse features, a ReLU model stores more of them than it has dimensions.

Each job trains a whole stack of small models: some restarts for each density and importance.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.spectra import unit
from toys.models.bottleneck import Bottleneck
from toys.plotting.charts import Chart
from toys.plotting.style import COLOURS, GREYS
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import Section, Several, Train, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.optimizers import adamw
from toys.worlds.randomness import generator_of
from toys.worlds.sparse_features import independent

PAPER = Paper(
    "Toy Models of Superposition",
    authors=("Elhage", "Hume", "Olsson", "Schiefer", "Henighan", "others"),
    year=2022,
)
DEPARTURES = (
    "The phase map is judged on each cell's restart with the least loss on fresh data. The "
    "article's, which averages all but the worst, is drawn too. Only it and the plane restart.",
    "Xavier's scale is that of one model. The notebook's is smaller, being that of a whole stack.",
    "The models in one stack are fed from the same random draws.",
    "The plane's five features are equally important, so that a pentagon is possible.",
)

Density = Annotated[float, Field(ge=1e-6, le=1)]


class World(Section):
    features: int = setting(20, "Of the models whose stored features are counted", ge=2, le=10_000)
    decay: float = setting(0.7, "Each feature's importance over the one before", gt=0, lt=1)
    densities: Several[Density] = setting(
        (1.0, 0.32, 0.1, 0.032, 0.01, 0.001), "The chance that a feature is on", guessed=True
    )


class Model(Section):
    width: int = setting(5, "Dimensions", ge=1, le=10_000)
    scale: float = setting(1.0, "Of the initial weights, times Xavier's", guessed=True, gt=0)


class Recipe(Train):
    weight_decay: float = setting(0.01, "Decoupled decay of every parameter", guessed=True, ge=0)


class Phases(Section):
    side: int = setting(50, "Of the grid of importance by density", guessed=True, ge=2, le=200)
    restarts: int = setting(10, "In each cell, and for the pentagon", ge=2, le=100)


class Geometry(Section):
    features: int = setting(400, "All equally important", ge=2, le=10_000)
    width: int = setting(30, "Dimensions", ge=1, le=10_000)
    densities: int = setting(20, "Between 1 and 1/20", guessed=True, ge=4, le=200)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Recipe = Recipe(steps=10_000, batch_size=1024)
    phases: Phases = Phases()
    geometry: Geometry = Geometry()

    @model_validator(mode="after")
    def _some_features_must_share(self) -> Self:
        if 2 * self.model.width > self.world.features:
            raise ValueError("model.width must be at most half of world.features")
        return self


PRESETS = {
    "smoke": Preset(
        under("phases", side=2, restarts=2)
        | under("geometry", features=6, width=2, densities=4)
        | under("train", steps=4, batch_size=16),
        seeds=1,
    ),
    "quick": Preset(
        under("phases", side=12, restarts=4)
        | under("geometry", features=100, width=12, densities=16)
        | under("train", steps=4000, batch_size=512, learning_rate=0.01, schedule="cosine"),
    ),
    "paper": Preset(),
}

PLANE_DENSITIES = (1.0, 0.5, 0.2, 0.05)
FRACTIONS = {"3/4": 3 / 4, "2/3": 2 / 3, "1/2": 1 / 2, "2/5": 2 / 5, "3/8": 3 / 8}
SHAPES = {  # each polytope's dimensions and vertices
    "pairs": [(1, 2)],
    "pentagons": [(2, 5)],
    "solids": [(3, 4), (2, 3), (3, 8)],
}
STORED, NEAR, TEST_BATCHES = 0.5, 0.005, 32


class Stack(NamedTuple):
    width: int
    densities: Float[np.ndarray, " cells"]
    importances: Float[np.ndarray, "cells features"]
    restarts: int = 1
    relu: bool = True


def phase_axes(s: Phases) -> tuple[np.ndarray, np.ndarray]:
    """The densities, and the second feature's importances."""
    return np.geomspace(1, 0.01, s.side), np.geomspace(0.1, 10, s.side)


def stacks(s: Settings) -> dict[str, Stack]:
    falling = s.world.decay ** np.arange(s.world.features)
    counted = (
        s.model.width,
        np.array(s.world.densities),
        np.tile(falling, (len(s.world.densities), 1)),
    )
    density, second = (each.ravel() for each in np.meshgrid(*phase_axes(s.phases), indexing="ij"))
    cells, restarts = s.geometry.densities, s.phases.restarts
    return {
        "relu": Stack(*counted),
        "linear": Stack(*counted, relu=False),
        "plane": Stack(2, np.array(PLANE_DENSITIES), np.ones((len(PLANE_DENSITIES), 5)), restarts),
        "phases": Stack(1, density, np.column_stack([0 * second + 1, second]), restarts),
        "geometry": Stack(
            s.geometry.width, np.geomspace(1, 0.05, cells), np.ones((cells, s.geometry.features))
        ),
    }


def losses(
    stack: Stack, batch: int, models: Any, key: PRNGKeyArray
) -> Float[Array, "cells restarts"]:
    def of_cell(restarts: Any, density: Array, importance: Array) -> Array:
        x = independent(key, (len(importance), batch), density)
        errors = jax.vmap(lambda model: jnp.square(model(x) - x).mean(1))(restarts)
        return jnp.mean(errors * importance, 1)

    return jax.vmap(of_cell)(models, jnp.asarray(stack.densities), jnp.asarray(stack.importances))


def jobs(s: Settings) -> dict[str, Job]:
    def job(stack: Stack) -> Job:
        cells, features = stack.importances.shape
        scale = s.model.scale * (2 / (stack.width + features)) ** 0.5

        def init(context: Context) -> Any:
            make = partial(Bottleneck, features, stack.width, scale=scale, relu=stack.relu)
            keys = jax.random.split(context.key, (cells, stack.restarts))
            return jax.vmap(jax.vmap(lambda key: make(key=key)))(keys)

        def loss(models: Any, context: Context) -> Array:
            return losses(stack, s.train.batch_size, models, context.key).sum()

        return fit(init, loss, adamw(s.train), steps=s.train.steps)

    return {name: job(stack) for name, stack in stacks(s).items()}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    def ranked(name: str) -> Float[np.ndarray, "restarts cells width features"]:
        """The weights, with each cell's best restart first."""
        models, keys = trained[name].model, jax.random.split(key, TEST_BATCHES)
        scores = jax.lax.map(partial(losses, stacks(s)[name], 1024, models), keys).mean(0)
        weights = np.asarray(models.weight[...], float)
        return np.asarray(weights[np.arange(len(weights)), np.argsort(scores, 1).T])

    weights = {name: ranked(name) for name in trained}
    found = {
        "plane/arrows": weights["plane"][0],
        **within("pentagons", by_density(PLANE_DENSITIES, is_pentagon(weights["plane"]).mean(0))),
        **within("phases", phases(s.phases, np.abs(weights["phases"][:, :, 0]))),
    }
    for name in ("relu", "linear"):
        own = weights[name][0]
        stored = np.linalg.norm(own, axis=1) >= STORED
        first = (stored == (np.arange(s.world.features) < s.model.width)).all(1)
        found |= within(name, by_density(s.world.densities, stored.sum(1)))
        found[f"{name}/first-only"] = first.mean()
        found[f"{name}/first-only-when-dense"] = first[np.argmax(s.world.densities)]
        found[f"{name}/gram"] = (own.mT @ own).astype(np.float16)
    many = weights["geometry"][0]
    turned = (
        unit(generator_of(key).normal(size=many.mT.shape)).mT
        * np.linalg.norm(many, axis=1)[:, None]
    )
    for name, each in {"geometry": many, "random": turned}.items():
        found |= within(name, geometry(each, stacks(s)["geometry"].densities))
    return found


def by_density(densities: Iterable[float], values: np.ndarray) -> dict[str, Any]:
    return {f"{density:g}": value for density, value in zip(densities, values, strict=True)}


def is_pentagon(weights: Float[np.ndarray, "*models 2 5"]) -> np.ndarray:
    angles = np.sort(np.degrees(np.arctan2(weights[..., 1, :], weights[..., 0, :])))
    gaps = np.diff(angles, append=angles[..., :1] + 360)
    return np.asarray(((abs(gaps - 72) < 5) & (np.linalg.norm(weights, axis=-2) >= STORED)).all(-1))


def boundary(second: np.ndarray) -> np.ndarray:
    """Below this density, opposite unit weights cost less than dropping the lesser feature."""
    ratio = np.minimum(second, 1 / second)
    return np.asarray(4 * ratio / (5 * ratio + 2))


def phases(s: Phases, norms: Float[np.ndarray, "restarts cells 2"]) -> dict[str, Any]:
    (density, second), lesser = phase_axes(s), norms.min(2).reshape(-1, s.side, s.side)
    shared, predicted = lesser >= STORED, density[:, None] < boundary(second)
    return {
        "best": lesser[0],
        "averaged": lesser[:-1].mean(0),
        "agreement": (shared[0][predicted].mean() + 1 - shared[0][~predicted].mean()) / 2,
        "between": np.mean((lesser[0] > 0.25) & (lesser[0] < 0.75)),
        "averaged-between": np.mean(abs(lesser[:-1].mean(0) - 0.5) < 0.25),
        "unanimous": (shared == shared[0]).all(0).mean(),
    }


def dimensionality(weights: Float[np.ndarray, "*models width features"]) -> np.ndarray:
    """The share of a dimension that each feature has to itself."""
    gram = weights.mT @ weights
    return np.asarray(np.linalg.diagonal(gram) ** 2 / np.maximum(np.square(gram).sum(-1), 1e-300))


def geometry(weights: np.ndarray, densities: np.ndarray) -> dict[str, Any]:
    """A polytope's features all have its fraction, and are orthogonal to all but each other.

    Dense features have no preferred basis, and very sparse ones no distinct fractions.
    """
    shares, stored = dimensionality(weights), np.linalg.norm(weights, axis=1) >= STORED
    directions = unit(weights.mT) * stored[..., None]
    linked = abs(directions @ directions.mT) > 0.1
    counted = stored & ((densities < 1) & (densities >= 1 / 7))[:, None]
    found = {
        "shares": shares.astype(np.float32),
        "per-feature": weights.shape[1] / np.square(weights).sum((1, 2)),
    }
    for name, shapes in SHAPES.items():
        fitting = [(abs(shares - d / k) < NEAR) & (linked.sum(2) == k) for d, k in shapes]
        inside = [fits & counted & ~(linked & ~fits[:, None]).any(2) for fits in fitting]
        found[name] = np.sum(inside) / max(counted.sum(), 1)
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """The same draws at each density. Examples are columns, as the models take them."""
    shape = s.world.features, count
    return {"features": jnp.stack([independent(key, shape, p) for p in s.world.densities])}


BOUNDS = bounded(
    SHARE, "*/first-only*", "pentagons/*", "phases/*", "geometry/*", "random/*"
) | bounded(SIZE, "relu/*", "linear/*")


def claims(s: Settings) -> Iterator[Claim]:
    width, sparse = s.model.width, f"{min(s.world.densities):g}"
    yield Claim(
        "linear-does-not",
        f"At every density, a linear model stores just the {width} most important features.",
        (Rule("linear/first-only", above=0.9),),
    )
    yield Claim(
        "dense-does-not",
        f"So does a ReLU model at density {max(s.world.densities):g} (share of seeds).",
        (Rule("relu/first-only-when-dense", above=0.5, binary=True),),
    )
    yield Claim(
        "superposition",
        f"At density {sparse}, it stores at least half as many features again.",
        (
            Rule(f"relu/{sparse}", above=1.5 * width),
            Rule(f"relu/{sparse}", minus=f"linear/{sparse}", above=width / 2),
        ),
        control=("linear", f"linear/{sparse}"),
    )
    yield Claim(
        "phases",
        "Two features share one dimension where the theory says (balanced accuracy).",
        (agrees := Rule("phases/agreement", above=0.8),),
    )
    yield Claim(
        "abrupt",
        "The change is abrupt: few cells store the lesser feature by halves.",
        (Rule("phases/between", below=0.1),),
        control=("averaging restarts", "phases/averaged-between"),
        requires=(agrees,),
    )
    yield Claim(
        "pentagon",
        "Five sparse features form a regular pentagon in a plane (share of restarts).",
        (Rule("pentagons/0.05", above=0.5), Rule("pentagons/0.05", minus="pentagons/1", above=0.5)),
        control=("dense", "pentagons/1"),
    )
    yield Claim(
        "many-pairs",
        "Among many features, a large share form pairs, with half a dimension each.",
        (
            Rule("geometry/pairs", above=0.25),
            Rule("geometry/pairs", minus="random/pairs", above=0.2),
        ),
        control=("random directions", "random/pairs"),
    )
    for name, statement in {
        "pentagons": "Others form pentagons, with 2/5 of a dimension each.",
        "solids": "Others form tetrahedra, triangles or antiprisms, with 3/4, 2/3 or 3/8.",
    }.items():
        ours, control = f"geometry/{name}", f"random/{name}"
        yield Claim(
            f"many-{name}",
            statement,
            (Rule(ours, above=0.02), Rule(ours, minus=control, above=0.02)),
            control=("random directions", control),
        )


REPLICATED = partial(
    Published,
    source="An independent replication",
    second_hand=True,
    settings=("world.", "model.", "train."),
)
PUBLISHED = {
    **{
        f"relu/{density}": REPLICATED(f"{low} to {high}" if low < high else str(low), low, high)
        for density, low, high in (
            (1, 5, 5),
            (0.32, 7, 8),
            (0.1, 9, 10),
            (0.01, 11, 12),
            (0.001, 14, 15),
        )
    },
    **{
        f"pentagons/{density}": REPLICATED(
            f"{runs} of 50", max(runs - 7, 0) / 50, min(runs + 7, 50) / 50
        )
        for density, runs in ((0.5, 0), (0.2, 22), (0.05, 44))
    },
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield count_chart(s, results)
    yield gram_chart(s, results)
    yield phase_chart(s, results)
    yield plane_chart(results)
    yield geometry_chart(s, results)


def count_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Features whose weights have a norm of at least {STORED}, out of {s.world.features}, in "
        f"{s.model.width} dimensions. The independent replication has 20 features in 5."
    )
    chart, names = Chart("stored", caption), [f"{p:g}" for p in sorted(s.world.densities)[::-1]]
    panel = chart.panel(x="Density", y="Features stored", bounds=(0, s.world.features))
    series = {
        label: results.columns(f"{label.lower()}/{p}" for p in names)
        for label in ("ReLU", "Linear")
    }
    panel.side_by_side(names, series, controls=["Linear"])
    replicated = results.published(f"relu/{p}" for p in names)
    panel.published(names, replicated, "Replication (second-hand)", shift=-0.25)
    panel.axes.set_ylim(bottom=0)
    panel.axes.locator_params("y", integer=True)
    chart.legend()
    return chart


def gram_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Inner products of the features' weights for seed {results.measured_seeds[0]}, in order "
        "of importance. The linear model is at the least density, and the others at those given."
    )
    order = np.argsort(s.world.densities)[::-1]
    views = {"Linear": ("linear", order[-1])}
    views |= {f"ReLU, {s.world.densities[i]:g}": ("relu", i) for i in [*order[:-1:2], order[-1]]}
    chart = Chart("weights", caption, columns=min(len(views), 5))
    for heading, (name, cell) in views.items():
        panel = chart.panel(heading, x="", y="")
        image = panel.heatmap(
            results[f"{name}/gram"][0, cell].astype(float).round(3), (-1, 1), "equal"
        )
        panel.axes.set(xticks=[], yticks=[])
    chart.colour_bar(image, "")
    return chart


def phase_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Two features in one dimension: the norm of the one that is stored less, (a) in a cell's "
        "best restart and (b) averaged over all but the worst. Under the line, the theory has "
        f"them share. All restarts agree in {results['phases/unanimous'].mean():.0%} of the cells."
    )
    chart, last = Chart("phases", caption, columns=2, height=1.8), s.phases.side - 1
    places = np.linspace(0, 1, 101)
    for name, heading in {"best": "Best restart", "averaged": "Averaged"}.items():
        panel = chart.panel(heading, x="Relative importance", y="Density")
        image = panel.heatmap(results[f"phases/{name}"].mean(0), (0, 1), "equal")
        rows = -np.log10(boundary(0.1 * 100**places)) / 2
        panel.axes.plot(last * places, last * rows, color=COLOURS[1], linewidth=1.5)
        panel.axes.set_xticks([0, last / 2, last], ["0.1", "1", "10"])
        panel.axes.set_yticks([0, last / 2, last], ["1", "0.1", "0.01"])
    chart.share_rows()
    chart.colour_bar(image, "Norm")
    return chart


def plane_chart(results: Results) -> Chart:
    caption = (
        f"Five equally important features in a plane: seed {results.measured_seeds[0]}'s best "
        "restart at each density, with the unit circle."
    )
    chart, turn = Chart("plane", caption, columns=4), np.linspace(0, 2 * np.pi, 100)
    for density, arrows in zip(PLANE_DENSITIES, results["plane/arrows"][0], strict=True):
        panel = chart.panel(f"Density {density:g}", x="", y="")
        panel.axes.plot(np.cos(turn), np.sin(turn), color=GREYS[1], linewidth=0.6)
        panel.axes.plot(*np.stack([0 * arrows, arrows], 1), color=COLOURS[0])
        panel.scatter(arrows.T, "Feature", size=5)
        panel.axes.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect=1)
        panel.axes.set_axis_off()
    return chart


def geometry_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"{s.geometry.features} equally important features in {s.geometry.width} dimensions. (a) "
        "Dimensions over the weights' squared norm. (b) Each feature's own share of a dimension, "
        "for up to six seeds together, spread out sideways. The unnamed line is 3/8."
    )
    chart, sparsity = (
        Chart("geometry", caption, columns=2, height=2.2),
        1 / stacks(s)["geometry"].densities,
    )
    whole = chart.panel("All features", x="1 / density", y="Dimensions per feature", bounds=SIZE)
    whole.curve(sparsity, results["geometry/per-feature"], "Mean", marked=True)
    each = chart.panel("Each feature", x="1 / density", y="")
    shares = np.hstack([*results["geometry/shares"][:6]])
    spread = sparsity[:, None] * sparsity[1] ** np.linspace(-0.35, 0.35, shares.shape[1])
    each.scatter(np.column_stack([spread.ravel(), shares.ravel()]).round(4), "Mean", size=1)
    for panel in (whole, each):
        panel.logarithmic("x")
        panel.axes.set_yticks([0, *FRACTIONS.values(), 1], ["0", *list(FRACTIONS)[:-1], "", "1"])
        panel.axes.grid(visible=True, axis="y")
        panel.axes.set_ylim(-0.03, 1.05)
    return chart
