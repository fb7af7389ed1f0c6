"""On a tree of features, the usual dictionaries absorb parents into children.

Matching pursuit, which explains an input one atom at a time, does not.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field
from scipy.optimize import linear_sum_assignment

from toys.analysis import coders
from toys.analysis.spectra import unit
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, Several, setting, under
from toys.training.job import Context, Job, Trained
from toys.worlds.sparse_features import MEAN_ACTIVE, PARENTS, FeatureTree, feature_tree

PAPER = Paper(
    "From Flat to Hierarchical: Extracting Sparse Representations with Matching Pursuit",
    authors=("Costa", "Fel", "Lubana", "Tolooshams", "Ba"),
    year=2025,
    arxiv="2506.03093",
)
DEPARTURES = (
    "Inputs are scaled by the first batch's mean norm, and not by a running one.",
    "Batch top-k has no auxiliary loss for dead latents.",
    "The two errors in the cosines follow our reading of the paper, and are means over seeds "
    "where the paper gives medians.",
)

Cosine = Annotated[float, Field(ge=0, le=0.99)]


class World(Section):
    cosines: Several[Cosine] = setting(
        (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8), "Between siblings, in the benchmark"
    )
    table_cosine: float = setting(0.0, "The same, for the table", guessed=True, ge=0, le=0.99)


class Model(Section):
    width: int = setting(20, "Latents, for the twenty features", ge=20, le=4096)
    rounds: int = setting(21, "The most that matching pursuit takes", ge=1, le=1000)
    tolerance: float = setting(0.05, "The residual's norm at which it stops", ge=0)
    prefixes: int = setting(5, "In Matryoshka's loss", ge=2, le=20)
    penalty: float = setting(0.1, "The L1 weight, before it is steered", gt=0)


class Train(Section):
    steps: int = setting(15_000, "Optimiser steps; 0 leaves it untrained", ge=0, le=MAX_STEPS)
    batch_size: int = setting(200, "Fresh inputs per step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(0.03, "Adam's peak rate", gt=0)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()


PRESETS = {
    "smoke": Preset(
        under("train", steps=4, batch_size=16) | {"world.cosines": (0.3,), "model.rounds": 3},
        seeds=1,
    ),
    "quick": Preset({"world.cosines": (0.3, 0.6), "model.rounds": 5}),
    "paper": Preset(seeds=15),
}

METHODS = {"pursuit": "Pursuit", "matryoshka": "Matryoshka", "relu": "ReLU", "top-k": "Batch top-k"}
TABLE = {"equal": "Equal children", "faint": "Faint children", "fixed": "Fixed magnitudes"}
TEST_SIZE = 5000


class Case(NamedTuple):
    """Magnitudes are a mean and a standard deviation."""

    cosine: float
    top: tuple[float, float] = (1.5, 0.25)
    child: tuple[float, float] = (1.5, 0.25)


def cases(s: World) -> dict[str, Case]:
    return {
        "equal": Case(s.table_cosine, (1, 0.25), (1, 0.25)),
        "faint": Case(s.table_cosine, (1, 0.25), (0.5, 0.0025)),
        "fixed": Case(s.table_cosine, (1, 0), (1, 0)),
        **{f"cosine-{cosine:g}": Case(cosine) for cosine in sorted(s.cosines)},
    }


def moderate(s: World) -> float:
    """The benchmark's cosine nearest to 0.3, the most at which the paper reports full recovery."""
    return min(s.cosines, key=lambda cosine: abs(cosine - 0.3))


def jobs(s: Settings) -> dict[str, Job]:
    steps, latents = s.train.steps, s.model.width

    def rate(step: Array) -> Array:
        times = np.array([0, 1 / 150, 0.8, 1]) * max(steps, 1)
        return s.train.learning_rate * jnp.interp(step + 1, times, np.array([0, 1, 1, 0.1]))

    def pursuer(x: Array, key: PRNGKeyArray) -> coders.MatchingPursuit:
        limits: dict[str, Any] = {"rounds": s.model.rounds, "tolerance": s.model.tolerance}
        return coders.MatchingPursuit(x.shape[1], latents, **limits, key=key)

    def untied(x: Array, key: PRNGKeyArray) -> coders.ReluCoder:
        return coders.ReluCoder(x, latents, key=key)

    def inputs(context: Context) -> Array:
        return FeatureTree.sample(context.data, context.key, s.train.batch_size)[0]

    # The paper's schedules, as shares of its 15,000 steps.
    l1: dict[str, Any] = {
        "penalty": s.model.penalty,
        "ramp": steps // 5,
        "gain": 4.5 / max(steps, 50),
    }
    methods: dict[str, tuple[Any, coders.Objective]] = {
        "pursuit": (pursuer, coders.reconstruction()),
        "matryoshka": (
            untied,
            coders.steered_l1(latents, active=MEAN_ACTIVE, prefixes=s.model.prefixes, **l1),
        ),
        "relu": (untied, coders.steered_l1(latents, active=MEAN_ACTIVE, **l1)),
        "top-k": (untied, coders.batch_top_k(active=MEAN_ACTIVE, at_first=3, steps=steps // 15)),
    }
    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adam(rate, 0.5, 0.9375))

    def job(case: Case, method: str) -> Job:
        def world(seed: int) -> FeatureTree:
            return feature_tree(np.random.default_rng(seed), *case)

        return coders.coder_job(*methods[method], inputs, optimizer, steps=steps, data=world)

    return {f"{name}-{m}": job(case, m) for name, case in cases(s.world).items() for m in METHODS}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, run in trained.items():
        x, features = map(np.asarray, run.data.sample(key, TEST_SIZE))
        code = np.asarray(jax.jit(type(run.model).encode)(run.model, x))
        atoms = np.asarray(run.model.atoms[...], float)[matched(code, features)]
        found |= within(name, against_truth(unit(atoms), run.data.directions))
        found[f"{name}/active"] = (code > 0).sum(1).mean()
        if isinstance(run.model, coders.MatchingPursuit):
            found[f"{name}/cut-short"] = jax.jit(type(run.model).pursue)(run.model, x)[1].mean()
    return found


def matched(code: Float[np.ndarray, "count latents"], features: np.ndarray) -> np.ndarray:
    """A latent of its own for each feature, by how their activations go together."""
    ours, true = (each / np.maximum(each.max(0), 1e-10) for each in (code, features))
    return np.asarray(linear_sum_assignment(true.T @ ours, maximize=True)[1])


def against_truth(atoms: np.ndarray, true: Float[np.ndarray, "features width"]) -> dict[str, Any]:
    across, among, (children,) = atoms @ true.T, atoms @ atoms.T, np.nonzero(PARENTS >= 0)
    siblings = (PARENTS[:, None] == PARENTS) & ~np.eye(len(PARENTS), dtype=bool)
    errors = np.square(among - true @ true.T)
    return {
        "across": across.astype(np.float16),
        "among": among.astype(np.float16),
        "absorption": across[children, PARENTS[children]].mean(),
        "recovery": across.diagonal().mean(),
        "flat": errors[siblings].mean(),
        "flat-children": errors[children][siblings[children]].mean(),
        "levels": np.square(among[children][:, PARENTS < 0]).mean(),
    }


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    inputs, features = (world := trained["equal-pursuit"].data).sample(key, count)
    return {"inputs": inputs, "features": features, "directions": world.directions}


BOUNDS = (
    bounded(COSINE, "*/absorption", "*/recovery")
    | bounded(SHARE, "*/levels", "*/cut-short")
    | bounded(SIZE, "*")
)


def claims(s: Settings) -> Iterator[Claim]:
    def found(name: str) -> Rule:
        """Random atoms absorb nothing either."""
        return Rule(f"{name}/recovery", above=0.7)

    for method, name in {"relu": "ReLU", "top-k": "batch top-k"}.items():
        yield Claim(
            f"{method}-absorbs",
            f"A {name} dictionary's children absorb their parents (cosine).",
            (Rule(f"equal-{method}/absorption", above=0.3),),
            requires=(found(f"equal-{method}"),),
        )
    for case, words in {
        "equal": "Matching pursuit's children do not absorb their parents.",
        "faint": "Nor do they if children are half as strong, and barely vary.",
    }.items():
        ours, relu = (f"{case}-{method}/absorption" for method in ("pursuit", "relu"))
        yield Claim(
            f"pursuit-{case}",
            words,
            (
                Rule(ours, above=-0.15, below=0.15),
                Rule(relu, minus=ours, above=0.2),
                found(f"{case}-pursuit"),
            ),
            control=("ReLU", relu),
        )
    ours, relu = "equal-matryoshka/absorption", "equal-relu/absorption"
    yield Claim(
        "matryoshka-absorbs-less",
        "Matryoshka's children absorb less than a ReLU dictionary's.",
        (Rule(ours, below=0.4), Rule(relu, minus=ours, above=0.1), found("equal-matryoshka")),
        control=("ReLU", relu),
    )
    mild, strong = (f"cosine-{cosine:g}" for cosine in (moderate(s.world), max(s.world.cosines)))
    limit = max(0.02 * (moderate(s.world) / 0.3) ** 2, 0.001)  # under a quarter of losing it all
    yield Claim(
        "keeps-siblings",
        f"Matching pursuit keeps siblings' cosine of {moderate(s.world):g}, and the levels apart "
        "(squared error).",
        (
            *(
                Rule(f"{mild}-pursuit/{e}", below=limit)
                for e in ("flat", "flat-children", "levels")
            ),
            found(f"{mild}-pursuit"),
        ),
        control=("Matryoshka", f"{mild}-matryoshka/flat"),
    )
    yield Claim(
        "matryoshka-distorts",
        f"Matryoshka's error among siblings is larger, there and at {max(s.world.cosines):g}.",
        tuple(
            Rule(f"{case}-matryoshka/flat", minus=f"{case}-pursuit/flat", above=0.02)
            for case in dict.fromkeys([mild, strong])
        ),
        requires=(found(f"{mild}-pursuit"), found(f"{mild}-matryoshka")),
    )
    yield Claim(
        "needs-variation",
        "With fixed magnitudes, matching pursuit absorbs too.",
        (Rule("fixed-pursuit/absorption", minus="equal-pursuit/absorption", above=0.1),),
        control=("varied magnitudes", "equal-pursuit/absorption"),
        requires=(found("equal-pursuit"), found("fixed-pursuit")),
    )


BEHIND = "world.table_cosine", "train.", "model.width", "model.prefixes", "model.penalty"
PUBLISHED = {
    f"{case}-{method}/absorption": Published(
        printed,
        float(printed) - 5 * 10 ** (1 - len(printed)),  # half of the last digit
        float(printed) + 5 * 10 ** (1 - len(printed)),
        "Table 1",
        settings=(*BEHIND, "model.") if method == "pursuit" else BEHIND,
    )
    for case, row in {
        "equal": ("0.0011", "0.22", "0.47", "0.42"),
        "faint": ("0.073", "0.048", "0.70", "0.50"),
    }.items()
    for method, printed in zip(METHODS, row, strict=True)
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield absorption_chart(results)
    yield cosine_chart(s, results)
    yield error_chart(s, results)


def absorption_chart(results: Results) -> Chart:
    caption = "The mean cosine of a learned child with its true parent, with a dot for each seed."
    chart, labels = Chart("absorption", caption, columns=3), list(METHODS.values())
    for case, heading in TABLE.items():
        panel = chart.panel(heading, x="", y="Absorption", bounds=COSINE)
        names = [f"{case}-{method}/absorption" for method in METHODS]
        panel.bars(labels, results.columns(names), "Ours")
        panel.published(labels, results.published(names), shift=0.2)
    chart.share_rows()
    chart.legend()
    return chart


def cosine_chart(s: Settings, results: Results) -> Chart:
    cosine = moderate(s.world)
    caption = (
        f"Cosines of seed {results.measured_seeds[0]}'s atoms (rows) with the true features and "
        f"with each other, where siblings have {cosine:g}. Features 0, 4 and 8 are each the parent "
        "of the next three."
    )
    chart = Chart("cosines", caption, columns=len(METHODS))
    for view, against in {"across": "with truth", "among": "with itself"}.items():
        for method, label in METHODS.items():
            panel = chart.panel(f"{label}\n{against}", x="", y="")
            cosines = results[f"cosine-{cosine:g}-{method}/{view}"][0].astype(float).round(3)
            image = panel.heatmap(cosines, COSINE, "equal")
            panel.axes.set(xticks=[], yticks=[])
    chart.colour_bar(image, "Cosine")
    return chart


def error_chart(s: Settings, results: Results) -> Chart:
    cut = results.columns(f"{case}-pursuit/cut-short" for case in cases(s.world)).mean(0).max()
    caption = (
        "The squared error of the learned cosines (a) between siblings and (b) between levels. "
        f"(c) Active latents, where the true features number {MEAN_ACTIVE:.2f}. The limit of "
        f"{s.model.rounds} rounds cuts matching pursuit short on up to {cut:.1%} of inputs."
    )
    chart, cosines = (
        Chart("errors", caption, columns=3),
        [f"{c:g}" for c in sorted(s.world.cosines)],
    )
    views = {
        "flat": ("Siblings", "Squared error"),
        "levels": ("Levels", "Squared error"),
        "active": ("Sparsity", "Active latents"),
    }
    for metric, (heading, y) in views.items():
        series = {
            label: results.columns(f"cosine-{cosine}-{method}/{metric}" for cosine in cosines)
            for method, label in METHODS.items()
        }
        chart.panel(heading, x="Siblings' cosine", y=y, bounds=SIZE).side_by_side(cosines, series)
    chart.legend()
    return chart
