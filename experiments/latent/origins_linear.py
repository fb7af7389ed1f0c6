"""Next-token prediction alone gives each latent binary concept one direction.

Two lookup tables learn to predict a token from a context that reveals some of its concepts. They
see only integer ids, so any structure in their vectors comes from the loss.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.directions import steering
from toys.models.tables import LookupTables
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Distinct, Section, setting
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.worlds.concepts import ConceptWorld, random_world
from toys.worlds.randomness import generator_of

PAPER = Paper(
    "On the Origins of Linear Representations in Large Language Models",
    authors=("Jiang", "Rajendran", "Ravikumar", "Aragam", "Veitch"),
    year=2024,
    arxiv="2403.03867",
)
DEPARTURES = (
    "The paper averages 100, 100, 50, 20 and 10 runs for 3 to 7 concepts, and 10 elsewhere; here "
    "every row has the same seeds.",
    "Tables 3 and 4 use SGD at rate 3. At the paper's 0.1 their rarely seen contexts are far from "
    "converged after 100,000 steps. They are shown beside the published values but not matched.",
    "A vector's cosine with itself is left out of the means; the paper does not say.",
)

Size = Annotated[int, Field(ge=2, le=13)]
Sizes = Annotated[tuple[Size, ...], Distinct]
Counts = Annotated[tuple[Annotated[int, Field(ge=1, le=100_000)], ...], Distinct]
STEPS: dict[str, Any] = {"guessed": True, "ge": 0, "le": MAX_STEPS}


class World(Section):
    concepts: Sizes = setting((3, 4, 5, 6, 7), "Concepts in each row of Table 1", min_length=1)
    edge_probability: float = setting(0.5, "Of each edge among concepts", guessed=True, ge=0, le=1)
    lowest_probability: float = setting(0.3, "Conditionals lie in [this, 1 - this]", gt=0, le=0.5)
    mask_probability: float = setting(0.5, "Of hiding each concept", guessed=True, gt=0, lt=1)


class Model(Section):
    width: int | None = setting(None, "Dimensions; none gives one per concept", ge=1, le=4096)
    init_scale: float = setting(0.02, "Standard deviation at the start", guessed=True, gt=0)


class Sgd(Section):
    steps: int = setting(300_000, "For the most concepts; halved for each one fewer", **STEPS)
    batch_size: int = setting(100, "Examples per step, in every table", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(0.1, "SGD's constant rate", gt=0)


class Control(Section):
    smoothing: float = setting(0.1, "Label smoothing in the control model", gt=0, lt=1)


class Adam(Section):
    switch = "concepts"
    concepts: Sizes = setting((3, 4, 5, 6, 7), "Concepts in each row of Table 2")
    steps: int = setting(50_000, "For each row of Table 2", **STEPS)
    learning_rate: float = setting(0.001, "Adam's constant rate", gt=0)


class Masks(Section):
    switch = "pools"
    pools: Counts = setting((50, 100), "Masks allowed in each row of Table 3")
    concepts: Size = setting(10, "Concepts in Table 3")
    steps: int = setting(60_000, "For each row of Table 3", **STEPS)
    learning_rate: float = setting(3.0, "SGD's rate for Table 3; the paper's is 0.1", gt=0)


class Missing(Section):
    switch = "concepts"
    concepts: Sizes = setting((10, 12), "Concepts in each row of Table 4")
    pool: int = setting(50, "Masks allowed in Table 4", guessed=True, ge=1, le=100_000)
    token_share: float = setting(0.5, "Share of tokens kept", guessed=True, gt=0, le=1)
    steps: int = setting(30_000, "For each row of Table 4", **STEPS)
    learning_rate: float = setting(3.0, "SGD's rate for Table 4; the paper's is 0.1", gt=0)


class Narrow(Section):
    fewer: Counts = setting((1, 2), "Dimensions removed from Table 1's last row and 4's first")


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Sgd = Sgd()
    control: Control = Control()
    adam: Adam = Adam()
    masks: Masks = Masks()
    missing: Missing = Missing()
    narrow: Narrow = Narrow()

    @model_validator(mode="after")
    def _some_width_is_left(self) -> Self:
        if any(cell.width < 1 for table in tables(self).values() for cell in table):
            raise ValueError("narrow.fewer removes every dimension of a model of this width")
        return self


PRESETS = {
    "smoke": Preset(
        {"world.concepts": [3], "adam.concepts": [3], "narrow.fewer": [1]}
        | {"masks.concepts": 3, "masks.pools": [6], "missing.concepts": [4]}
        | {f"{section}.steps": 4 for section in ("train", "adam", "masks", "missing")},
        seeds=1,
    ),
    "quick": Preset(
        {"adam.concepts": [], "masks.pools": [], "missing.concepts": [], "narrow.fewer": []}
    ),
    "paper": Preset(),
}


@dataclass(frozen=True)
class Cell:
    """One trained model: a row of one of the paper's tables."""

    name: str
    label: str
    concepts: int
    width: int
    steps: int
    rate: float
    adam: bool = False
    mask_pool: int | None = None
    token_share: float = 1.0
    smoothing: float = 0.0


def tables(s: Settings) -> dict[str, list[Cell]]:
    def cell(table: str, label: int, concepts: int, train: Any, **options: Any) -> Cell:
        size = concepts, s.model.width or concepts
        return Cell(
            f"{table}-{label}", str(label), *size, train.steps, train.learning_rate, **options
        )

    def narrowed(wide: Cell) -> Iterator[Cell]:
        for width in sorted(min(wide.width, wide.concepts) - fewer for fewer in s.narrow.fewer):
            label = f"{width}/{wide.concepts}"
            yield replace(wide, name=f"{wide.name}-width-{width}", label=label, width=width)

    most = max(s.world.concepts)
    sgd = [
        replace(cell("sgd", m, m, s.train), steps=s.train.steps >> (most - m))
        for m in sorted(s.world.concepts)
    ]
    sparse = {"mask_pool": s.missing.pool, "token_share": s.missing.token_share}
    missing = [cell("missing", m, m, s.missing, **sparse) for m in sorted(s.missing.concepts)]
    return {
        "sgd": sgd,
        "smoothed": [replace(sgd[-1], name=f"smoothed-{most}", smoothing=s.control.smoothing)],
        "adam": [cell("adam", m, m, s.adam, adam=True) for m in sorted(s.adam.concepts)],
        "masks": [
            cell("masks", pool, s.masks.concepts, s.masks, mask_pool=pool)
            for pool in sorted(s.masks.pools)
        ],
        "missing": missing,
        "narrow": [narrow for wide in (sgd[-1], *missing[:1]) for narrow in narrowed(wide)],
    }


def jobs(s: Settings) -> dict[str, Job]:
    return {cell.name: job(s, cell) for table in tables(s).values() for cell in table}


def job(s: Settings, cell: Cell) -> Job:
    world = partial(
        random_world,
        **s.world.model_dump() | {"concepts": cell.concepts},
        mask_pool=cell.mask_pool,
        token_share=cell.token_share,
    )

    def init(context: Context) -> LookupTables:
        sizes = 3**cell.concepts, 2**cell.concepts, cell.width
        return LookupTables(*sizes, scale=s.model.init_scale, key=context.key)

    def loss(model: LookupTables, context: Context) -> Array:
        contexts, tokens = context.data.sample(context.key, s.train.batch_size)
        return cross_entropy(model(contexts), tokens)

    def sgd(model: LookupTables, context: Context) -> tuple[LookupTables, dict[str, Array]]:
        contexts, tokens = context.data.sample(context.key, s.train.batch_size)
        objective = partial(cross_entropy, labels=tokens, smoothing=cell.smoothing)
        model, value = model.descend(contexts, objective, cell.rate)
        return model, {"loss": value}

    def record(model: LookupTables, context: Context) -> Any:
        everything = jnp.ones(3**cell.concepts, bool), jnp.ones(2**cell.concepts, bool)
        return cosines(model.embedding[...], model.unembedding[...], *everything)

    if cell.adam:
        return fit(init, loss, optax.adam(cell.rate), steps=cell.steps, data=world)
    followed = cell in (tables(s)["sgd"][-1], *tables(s)["smoothed"])
    return Job(
        init=init, step=sgd, steps=cell.steps, data=world, record=record if followed else None
    )


COSINES = {"unembedding": "Unembedding", "embedding": "Embedding", "shared": "Between the two"}


@jax.jit
def cosines(
    embedding: Array, unembedding: Array, contexts: Array, tokens: Array
) -> dict[str, Array]:
    """The paper's three mean cosines, over the contexts and tokens that can occur."""
    of_contexts, of_tokens = steering(embedding, contexts, 3), steering(unembedding, tokens, 2)
    matrix = of_tokens.cosines()
    return {
        "unembedding": jnp.nanmean(of_tokens.within()),
        "embedding": jnp.nanmean(of_contexts.within()),
        "shared": jnp.nanmean(of_tokens.between(of_contexts).diagonal()),
        "crosstalk": jnp.nanmean(jnp.abs(matrix), where=~np.eye(len(matrix), dtype=bool)),
        "matrix": matrix,
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for table, cells in tables(s).items():
        for cell in cells:
            found |= within(cell.name, examine(trained[cell.name], key))
        for version in ("", "untrained/", "shuffled/") if cells else ():
            names = [f"{cell.name}/{version}{quantity}" for cell in cells for quantity in COSINES]
            found[f"{table}/{version}mean"] = np.mean([found[name] for name in names])
    return found


def examine(run: Trained, key: PRNGKeyArray) -> dict[str, Any]:
    world: ConceptWorld = run.data
    f, g = vectors(run.model)
    shuffle = generator_of(key).permutation
    versions = {
        "": (f, g),
        "untrained/": vectors(run.untrained),
        "shuffled/": (shuffle(f), shuffle(g)),
    }
    possible = world.possible_contexts(), world.token_probabilities > 0
    found: dict[str, Any] = {"floor": world.loss_floor()}
    found["excess_loss"] = (
        world.expected_loss(lambda ids: f[ids].astype(float) @ g.T) - found["floor"]
    )
    for version, pair in versions.items():
        found |= {version + name: value for name, value in cosines(*pair, *possible).items()}
    if "shared" in run.history:
        curves = {"loss": [np.nan], **run.history}  # with no steps there is no training loss
        found |= {f"curve/{name}": curves[name] for name in ("step", "loss", *COSINES)}
    return found


def vectors(model: LookupTables) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(model.embedding[...]), np.asarray(model.unembedding[...])


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """The world of the first job."""
    contexts, tokens = next(iter(trained.values())).data.sample(key, count)
    return {"contexts": contexts, "tokens": tokens}


BOUNDS = bounded(COSINE, "*/unembedding", "*/embedding", "*/shared", "*/mean")


def claims(s: Settings) -> Iterator[Claim]:
    most = max(s.world.concepts)
    main, cosine = f"sgd-{most}", (-1.0, 1.0)

    def aligned(name: str, statement: str, stem: str, quantity: str, least: float = 0.8) -> Claim:
        ours, shuffled = f"{stem}/{quantity}", f"{stem}/shuffled/{quantity}"
        controls = (shuffled, f"{stem}/untrained/{quantity}")
        gaps = [Rule(ours, minus=control, above=0.5) for control in controls]
        rules = (Rule(ours, above=least, bounds=cosine), *gaps)
        return Claim(name, statement, rules, control=("shuffled", shuffled))

    for name, statement in {
        "unembedding": f"Each of {most} concepts has one direction among tokens.",
        "embedding": "Each concept has one direction among contexts.",
        "shared": "A concept's direction is the same among tokens and contexts.",
    }.items():
        yield aligned(name, statement, main, name)
    yield aligned(
        "all-sizes", "Directions form on average over all the numbers of concepts.", "sgd", "mean"
    )
    yield Claim(
        "orthogonal",
        "Different concepts' directions are nearly orthogonal.",
        (
            Rule(f"{main}/crosstalk", below=0.1, bounds=(0, 1)),
            # Noise is orthogonal too, so there must be directions to speak of.
            Rule(f"{main}/unembedding", minus=f"{main}/crosstalk", above=0.5),
        ),
        control=("own concept", f"{main}/unembedding"),
    )
    yield Claim(
        "zeros-cause-it",
        "Label smoothing, which leaves no token impossible, weakens the alignment.",
        (Rule(f"{main}/shared", minus=f"smoothed-{most}/shared", above=0.1),),
        control=("smoothed", f"smoothed-{most}/shared"),
        extension=True,
    )
    for table, threshold, statement in (
        ("adam", 0.8, "Directions also form under Adam."),
        ("masks", 0.8, "Directions form when most masks never occur."),
        ("missing", 0.5, "Directions partly form when tokens are missing too."),
        ("narrow", 0.5, "Directions partly form with fewer dimensions than concepts."),
    ):
        if tables(s)[table]:
            yield aligned(table, statement, table, "mean", threshold)


def published() -> Iterator[tuple[str, Published]]:
    rows = {  # the mean and standard error of each of COSINES, in thousandths
        "sgd-3": (972, 6, 982, 5, 980, 5),
        "sgd-4": (975, 5, 971, 5, 973, 5),
        "sgd-5": (988, 4, 981, 4, 984, 4),
        "sgd-6": (997, 0, 985, 2, 990, 1),
        "sgd-7": (995, 1, 972, 4, 981, 3),
        "adam-3": (910, 15, 923, 13, 926, 12),
        "adam-4": (972, 5, 959, 5, 965, 5),
        "adam-5": (985, 4, 970, 4, 975, 4),
        "adam-6": (996, 1, 977, 2, 983, 1),
        "adam-7": (966, 12, 918, 16, 929, 15),
        "masks-50": (974, 9, 946, 14, 959, 11),
        "masks-100": (957, 9, 915, 13, 934, 11),
        "missing-10": (951, 11, 777, 10, 855, 11),
        "missing-12": (896, 11, 551, 8, 696, 9),
    }
    by_eye = {
        "sgd-7-width-5": (0.89, 0.73, 0.80),
        "sgd-7-width-6": (0.95, 0.81, 0.87),
        "missing-10-width-8": (0.90, 0.59, 0.72),
        "missing-10-width-9": (0.95, 0.70, 0.81),
    }
    for cell, row in (rows | by_eye).items():
        table = cell.partition("-")[0]
        shared = ("world.", "model.", "train.", f"{table}.") if table in ("sgd", "adam") else None
        for index, quantity in enumerate(COSINES):
            if cell in rows:
                source = f"Table {['sgd', 'adam', 'masks', 'missing'].index(table) + 1}"
                mean, error = row[2 * index] / 1000, row[2 * index + 1] / 1000
                value = Published.mean(mean, error, source, settings=shared)
            else:
                low, high = row[index] - 0.02, row[index] + 0.02
                value = Published(f"about {row[index]:.2f}", low, high, "Figure 6", settings=shared)
            yield f"{cell}/{quantity}", value


PUBLISHED = dict(published())


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    for table, axis, caption in (
        ("sgd", "Concepts", "Table 1: alignment of each concept's steering vectors after SGD."),
        ("adam", "Concepts", "Table 2: alignment after Adam."),
        ("masks", "Masks allowed", "Table 3: alignment when few masks occur."),
        ("missing", "Concepts", "Table 4: alignment when tokens and masks are missing."),
        ("narrow", "Dimensions/concepts", "Figure 6: alignment with too few dimensions."),
    ):
        if tables(s)[table]:
            yield table_chart(s, results, table, axis, caption)
    yield training_chart(s, results)
    yield concept_chart(s, results)


def table_chart(s: Settings, results: Results, table: str, axis: str, caption: str) -> Chart:
    cells, (smoothed,) = tables(s)[table], tables(s)["smoothed"]
    magnified = table in ("sgd", "adam")  # these come close enough to 1 to need it
    caption += " Published bars are 1.96 standard errors, or 0.02 where read from a figure."
    caption += " (a-c) magnify (d-f), which add the controls." * magnified
    chart = Chart(table, caption, columns=3)
    labels = [cell.label for cell in cells]
    for with_controls in (False, True) if magnified else (True,):
        for quantity, title in COSINES.items():
            panel = chart.panel(title, x=axis, y="Mean cosine", bounds=(-1, 1))
            metrics = [f"{cell.name}/{quantity}" for cell in cells]
            panel.points(labels, results.columns(metrics), "Ours", shift=-0.15)
            panel.published(labels, results.published(metrics), shift=0.15)
            if with_controls:
                for control, shift in (("untrained", -0.15), ("shuffled", 0.15)):
                    samples = results.columns(f"{c.name}/{control}/{quantity}" for c in cells)
                    panel.points(labels, samples, control.title(), "control", shift=shift)
            elif table == "sgd":
                samples = results.columns([f"{smoothed.name}/{quantity}"])
                panel.points([smoothed.label], samples, "Smoothed labels", shift=0.4)
    chart.share_rows()
    chart.legend(5)
    return chart


def training_chart(s: Settings, results: Results) -> Chart:
    main, smoothed = tables(s)["sgd"][-1], tables(s)["smoothed"][0]
    caption = (
        f"Training with {main.concepts} concepts. The floor is the exact conditional entropy of "
        "each seed's world. The smoothed control shows the cosine between the two spaces."
    )
    chart = Chart("training", caption, columns=2)
    steps = results[f"{main.name}/curve/step"][0]
    loss = chart.panel(x="Step", y="Loss above its floor (nats)")
    floor = results.columns([f"{main.name}/floor"])
    loss.curve(steps, results[f"{main.name}/curve/loss"] - floor, "Training loss")
    loss.curve(steps, np.zeros((1, len(steps))), "Floor", "control")
    alignment = chart.panel(x="Step", y="Mean cosine", bounds=(-1, 1))
    for quantity, title in COSINES.items():
        alignment.curve(steps, results[f"{main.name}/curve/{quantity}"], title)
    alignment.curve(steps, results[f"{smoothed.name}/curve/shared"], "Smoothed labels", "control")
    chart.legend(3)
    return chart


def concept_chart(s: Settings, results: Results) -> Chart:
    main = tables(s)["sgd"][-1].name
    shown = {"Trained": main, "Shuffled": f"{main}/shuffled", "Untrained": f"{main}/untrained"}
    if missing := tables(s)["missing"]:
        shown["Table 4"] = missing[0].name
    caption = (
        "Mean cosine between the unembedding steering vectors of each pair of concepts, for seed "
        f"{results.measured_seeds[0]}: each seed has its own world, so a mean would hide crosstalk."
    )
    chart = Chart("concepts", caption, columns=len(shown))
    for title, prefix in shown.items():
        panel = chart.panel(title, x="Concept", y="Concept")
        image = panel.heatmap(results[f"{prefix}/matrix"][0], (-1, 1))
    chart.colour_bar(image, "Mean cosine")
    return chart
