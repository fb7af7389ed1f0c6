"""If linear probes are to work on unseen combinations, concepts must add up, at right angles.

There are three parts: max-margin probes on a box, the fewest dimensions that hold a grid, and the
geometry of an encoder. A frozen encoder or a file of embeddings takes the last part alone.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import Bool, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis import factors
from toys.analysis.batching import take
from toys.analysis.logistic import fit_heads
from toys.analysis.margins import box_edges, max_margin, stability, valid_subsets
from toys.models.pretrained import Pretrained
from toys.plotting.charts import Chart
from toys.plotting.images import draw_images
from toys.plotting.panels import Role
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import R2, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_STEPS, Distinct, Section, setting, under
from toys.training.job import Job, Trained
from toys.worlds.combinations import cell_of, every_combination, random_split
from toys.worlds.embedding_files import Labelled, read_embeddings
from toys_experiments.vision import _encoders as encoders
from toys_experiments.vision._free_vectors import Loss, free_vector_job
from toys_experiments.vision._settings import (
    DINOV2,
    FROZEN_DEPARTURE,
    MOST_IMAGES,
    QUICK,
    RESNET_DEPARTURE,
    SMOKE,
    SPRITES_DEPARTURE,
    Shared,
    Source,
)

PAPER = Paper(
    "Compositional Generalization Requires Linear, Orthogonal Representations in Vision "
    "Embedding Models",
    authors=("Uselis", "Dittadi", "Oh"),
    year=2026,
    arxiv="2602.24264",
)
DEPARTURES = (
    SPRITES_DEPARTURE,
    "Unless a frozen encoder is named, ours is trained to classify the seen combinations. The "
    "authors study only large pretrained encoders.",
    RESNET_DEPARTURE,
    FROZEN_DEPARTURE,
    "Probes are fitted by L-BFGS with a weak penalty, and never chosen on held-out combinations. "
    "Each concept's weights sum to zero, so the whitened R² can reach 1. The authors' probes span "
    "more dimensions, and theirs can reach only 0.88 on dSprites.",
    "Free vectors are Euclidean, and not on a sphere. Their dimensions run from 1, not 3.",
    "Under the sigmoid loss, a value counts as read only if it alone is on.",
    "The paper proves the result on boxes. Checking it by SVMs, and the sheared and jittered "
    "boxes, are our additions.",
)
Values = tuple[Annotated[int, Field(ge=2, le=256)], ...]


class World(Source):
    concepts: Annotated[tuple[str, ...], Distinct] = setting(
        ("colour", "shape", "size", "orientation", "x", "y"), "Labelled factors", min_length=2
    )
    values: Values = setting((10, 3, 6, 10, 10, 10), "How many of each concept")
    seen: float = setting(0.1, "The share of combinations that is trained on", gt=0, lt=1)

    @model_validator(mode="after")
    def _the_concepts_exist(self) -> Self:
        if self.embedding_file and not self.image_file:
            return self
        if len(self.values) != len(self.concepts):
            raise ValueError(f"world.values must have a number for each of {self.concepts}")
        if prod(self.values) > MOST_IMAGES:
            raise ValueError(f"the grid may have up to {MOST_IMAGES:,} combinations")
        self.check_concepts(self.concepts, self.values)
        return self


class Box(Section):
    concepts: int = setting(4, "Binary concepts", guessed=True, ge=2, le=10)
    subsets: int = setting(40, "Training sets to compare", guessed=True, ge=2, le=1000)


class FreeVectors(Section):
    concepts: Annotated[tuple[Annotated[int, Field(ge=1, le=16)], ...], Distinct] = setting(
        tuple(range(1, 11)), "Each k to try", min_length=1
    )
    values: Annotated[Values, Distinct] = setting((2, 6, 12, 24, 48, 96), "Each n", min_length=1)
    dimensions: int = setting(32, "The most to try", ge=1, le=64)
    combinations: int = setting(100_000, "A larger grid is sampled", ge=2, le=MOST_IMAGES)
    steps: int = setting(50_000, "Of Adam, on every combination", ge=0, le=MAX_STEPS)
    learning_rate: float = setting(0.1, "Before cosine decay", gt=0)


class Settings(Shared):
    world: World = World()
    box: Box = Box()
    free: FreeVectors = FreeVectors()

    def unused(self) -> Mapping[str, str]:
        idle = self.untrained_parts(self.world.embedding_file, "box.", "free.")
        return {**idle, "world.values": "beside embeddings"} if self.world.embedding_file else idle

    @property
    def frozen(self) -> bool:
        return bool(self.encoder.name or self.world.embedding_file)


QUICK_GRID = (
    QUICK
    | under("world", concepts=("shape", "colour", "size", "x", "y"), values=(10, 8, 3, 3, 3))
    | under("free", concepts=(1, 2, 3, 4), values=(2, 5), dimensions=10, steps=2000)
)
PRESETS = {
    "smoke": Preset(
        SMOKE
        | under("world", concepts=("shape", "colour"), values=(4, 4), seen=0.5)
        | under("box", concepts=2, subsets=2)
        | under("free", concepts=(2,), values=(2,), dimensions=3, steps=2),
        seeds=1,
    ),
    "quick": Preset(QUICK_GRID),
    "dinov2": Preset(QUICK_GRID | DINOV2),
    "paper": Preset(seeds=4),
}

LOSSES: tuple[Loss, ...] = ("softmax", "sigmoid")
SHEARS, SHEARED, JITTER = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75), 0.6, 0.15
SHOWN = 3, 8


def grid_of(s: Settings) -> encoders.Grid:
    return encoders.grid_of(s.world.concepts, s.world.values, s.world.pixels, s.world.image_file)


def frozen_images(s: Settings) -> encoders.FrozenImages:
    return encoders.FrozenImages(s.encoder, s.world.concepts, s.world.values, s.world.image_file)


def jobs(s: Settings) -> dict[str, Job]:
    if s.world.embedding_file:  # bad input is refused here, before anything is written
        labels = read_embeddings(s.world.embedding_file, s.world.concepts).labels
    else:
        labels = every_combination(grid_of(s).values)
    random_split(np.random.default_rng(0), labels, s.world.seen)
    if s.encoder.name and not s.world.embedding_file:
        Pretrained(s.encoder.name)
        frozen_images(s)
    if s.frozen:
        return {}

    def data(seed: int) -> dict[str, Any]:
        random = np.random.default_rng(seed)
        seen = random_split(random, labels, s.world.seen)
        rows = encoders.in_turn(random.permutation(labels[seen]), s.train.images)
        return {"labels": rows, "examples": grid_of(s).examples(seed, rows), "seen": seen}

    free = s.free
    return {"encoder": encoders.classifier_job(s, grid_of(s), s.world.values, data)} | {
        f"{loss}-k{k}-n{n}": free_vector_job(
            k,
            n,
            loss,
            dimensions=free.dimensions,
            combinations=free.combinations,
            steps=free.steps,
            rate=free.learning_rate,
        )
        for loss, k, n in product(LOSSES, free.concepts, free.values)
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    seed = encoders.host_seed(key)
    random = np.random.default_rng(seed)
    found: dict[str, Any] = {}
    readers, labels = embeddings(s, trained, seed)
    if s.frozen:
        seen = random_split(random, labels, s.world.seen)
    else:
        seen = trained["encoder"].data["seen"]
        found |= boxes(s.box, random) | fewest_dimensions(s.free, trained)
    if not s.world.embedding_file:
        for name, rows in (("seen", seen), ("held-out", ~seen)):
            cells = np.unique(cell_of(labels[rows], s.world.values))
            chosen = take(every_combination(s.world.values), random.permutation(cells))
            examples = grid_of(s).examples(seed, chosen[: prod(SHOWN)], test=True)
            shown = encoders.pictures(grid_of(s), examples)
            found[f"pictures/{name}"] = np.resize(shown, (*SHOWN, *shown.shape[1:]))
    readers["shuffled"] = random.permutation(readers["trained"])
    for reader, x in readers.items():
        found |= within(reader, geometry(Labelled(x, labels), seen))
    return found


def embeddings(
    s: Settings, trained: Mapping[str, Trained], seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Of the trained encoder and, where there is one, the untrained one; and their labels."""
    if s.world.embedding_file:
        x, labels = read_embeddings(s.world.embedding_file, s.world.concepts)
        return {"trained": x}, labels
    if s.encoder.name:
        images = frozen_images(s)
        both, labels = [images.embed(untrained=fresh) for fresh in (False, True)], images.labels
    else:
        grid, run, labels = grid_of(s), trained["encoder"], every_combination(s.world.values)
        examples = grid.examples(seed, labels, test=True)
        both = [encoders.features(grid, m.encoder, examples) for m in (run.model, run.untrained)]
    return dict(zip(("trained", "untrained"), both, strict=True)), labels


def geometry(data: Labelled, seen: Bool[np.ndarray, " count"]) -> dict[str, Any]:
    """Probes are fitted to the seen combinations. The rest is measured on all of them."""
    x, labels = data
    heads, additive = fit_heads(x[seen], labels[seen]), factors.fit_additive(x, labels)
    accuracy = (heads.read(x[~seen]) == labels[~seen]).mean(0)
    whitened = factors.whitened_additivity(x, labels, np.vstack(heads.weights))
    table = factors.cosines(additive.factors)
    return {
        "accuracy": accuracy.mean(),
        "accuracy-by-concept": accuracy,
        "raw-r2": factors.explained(x, additive.predict(labels)),
        "r2": whitened.r2,
        "ceiling": whitened.ceiling,
        "cosines": table,
        "across": factors.across(table),
        "within": np.diag(table).mean(),
        "ranks": factors.ranks(additive.factors),
    }


def boxes(s: Box, random: np.random.Generator) -> dict[str, Any]:
    """Every box of a seed has the same subsets."""
    labels, subsets = (
        every_combination((2,) * s.concepts),
        valid_subsets(random, s.concepts, s.subsets),
    )
    corners = [labels @ box_edges(random, s.concepts, cosine) for cosine in SHEARS]
    by_shear = [stability(each, subsets) for each in corners]
    jittered = stability(corners[0] + JITTER * random.normal(size=labels.shape), subsets)
    kinds = {
        "square": by_shear[0],
        "sheared": by_shear[SHEARS.index(SHEARED)],
        "jittered": jittered,
    }
    found: dict[str, Any] = {"box/by-shear": by_shear}
    for kind, scores in kinds.items():
        found |= {f"box/{kind}/{name}": value for name, value in scores._asdict().items()}
    flat = every_combination((2, 2))
    for kind, cosine in (("square", 0.0), ("sheared", SHEARED)):
        points = flat @ np.linalg.cholesky([[1, cosine], [cosine, 1]])
        fits = [max_margin(np.delete(points, i, 0), np.delete(flat[:, 0], i)) for i in range(4)]
        found |= {f"flat/{kind}": points, f"flat/{kind}/lines": [[*w, b] for w, b in fits]}
    return found


def fewest_dimensions(s: FreeVectors, trained: Mapping[str, Trained]) -> dict[str, Any]:
    """NaN where no dimension that was tried is enough."""
    found: dict[str, Any] = {}
    ks, ns = np.array(sorted(s.concepts)), sorted(s.values)
    for loss in LOSSES:
        accuracy = np.array([[trained[f"{loss}-k{k}-n{n}"].model for k in ks] for n in ns])
        for name, enough in (("nearly", accuracy >= 0.99), ("exactly", accuracy > 1 - 1e-7)):
            fewest = np.where(enough.any(-1), 1 + enough.argmax(-1), np.nan)
            found |= {f"{loss}/{name}": fewest, f"{loss}/{name}/ratio": fewest[-1].sum() / ks.sum()}
        found[f"{loss}/accuracy"] = accuracy
    least = found["softmax/exactly"] - ks
    return found | {"softmax/least-excess": np.fmin.reduce(least, None)}


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return encoders.sample(grid_of(s), key, count)


BOUNDS = (
    bounded(R2, "*/r2")
    | bounded(SHARE, "*/accuracy", "*/across", "*/within")
    | bounded(SIZE, "*/error", "*/variation", "*/ratio")
)


def claims(s: Settings) -> Iterator[Claim]:
    if not s.frozen:
        yield from claims_without_images(max(s.free.values))
    base = "shuffled" if s.world.embedding_file else "untrained"
    transfers = Rule("trained/accuracy", minus="shuffled/accuracy", above=0.3)
    beats = (
        ()
        if s.world.embedding_file
        else (Rule("trained/accuracy", minus="untrained/accuracy", above=0.1),)
    )
    yield Claim(
        "transfers",
        "Linear probes of the encoder read combinations that they were not fitted to.",
        (Rule("trained/accuracy", above=0.6, bounds=SHARE), transfers, *beats),
        control=(base, f"{base}/accuracy"),
    )
    yield Claim(
        "linear",
        "In the probes' span, whitened, its embeddings are partly sums of concept vectors (R²).",
        (
            Rule("trained/r2", above=0.4, bounds=SHARE),
            Rule("trained/r2", minus=f"{base}/r2", above=0.1),
        ),
        control=(base, f"{base}/r2"),
        requires=(transfers,),
    )
    # Shuffled labels give random vectors, which are orthogonal too.
    closer = (
        ()
        if s.world.embedding_file
        else (Rule("trained/across", minus="untrained/across", below=-0.05),)
    )
    yield Claim(
        "orthogonal",
        "Different concepts' vectors are nearly orthogonal (mean absolute cosine).",
        (Rule("trained/across", below=0.2, bounds=SHARE), *closer),
        control=(base, f"{base}/across"),
        requires=(transfers,),
    )


def claims_without_images(n: int) -> Iterator[Claim]:
    yield Claim(
        "stable",
        "On a right-angled box, every valid training set gives the predicted max-margin probe.",
        (Rule("box/square/error", below=0.01), Rule("box/square/transfer", above=0.99)),
        control=("sheared", "box/sheared/error"),
        extension=True,
    )
    yield Claim(
        "unstable",
        "On a sheared or a jittered box, the probe depends on the training set.",
        tuple(
            Rule(f"box/{kind}/variation", minus="box/square/variation", above=0.05)
            for kind in ("sheared", "jittered")
        ),
        control=("right-angled", "box/square/variation"),
        extension=True,
    )
    yield Claim(
        "k-dimensions",
        f"With a softmax loss, k concepts of {n} values need about k dimensions, and never fewer.",
        (
            Rule("softmax/nearly/ratio", above=0.75, below=1.5),
            Rule("softmax/least-excess", above=-0.5),
        ),
    )
    yield Claim(
        "2k-dimensions",
        "With a sigmoid loss, where only the true value may be on, they need about 2k.",
        (
            Rule("sigmoid/nearly/ratio", above=1.5, below=2.5),
            Rule("sigmoid/nearly/ratio", minus="softmax/nearly/ratio", above=0.5),
        ),
        control=("softmax", "softmax/nearly/ratio"),
    )


PUBLISHED = {
    "trained/r2": Published("0.40 to 0.43", 0.40, 0.43, "Fig. 9, dSprites", settings=None),
    "untrained/r2": Published("0.13", 0.125, 0.135, "Fig. 9, dSprites", settings=None),
    "untrained/accuracy": Published("0.42", 0.415, 0.425, "Fig. 23, dSprites", settings=None),
    "trained/across": Published("0.09 to 0.12", 0.09, 0.12, "§5.3", settings=None),
    "untrained/across": Published("0.32", 0.315, 0.325, "§5.3", settings=None),
    "trained/within": Published("0.53 to 0.55", 0.53, 0.55, "§5.3", settings=None),
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    if not s.frozen:
        yield box_chart(s, results)
        yield dimension_chart(s, results)
    if not s.world.embedding_file:
        yield image_chart(s, results)
    yield geometry_chart(s, results)
    yield concept_chart(s, results)
    yield cosine_chart(s, results)


def box_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a, b) Max-margin boundaries for one of two concepts, each fitted to three "
        f"corners. (c) With {s.box.concepts} concepts and {s.box.subsets} valid training sets, "
        "the probes' relative spread, and the share that classifies every corner."
    )
    chart = Chart("boxes", caption, columns=3)
    for kind, heading in (("square", "Right-angled"), ("sheared", "Sheared")):
        panel, points = chart.panel(heading, x="", y=""), results[f"flat/{kind}"][0]
        y = np.array([-0.4, 1.4])
        for index, (first, second, bias) in enumerate(results[f"flat/{kind}/lines"][0]):
            (x,) = panel.note(f"boundary {index}", y, -(bias + second * y) / first)
            panel.axes.plot(x, y, color="black", linewidth=0.7, label="Boundary")
        for side, corners in enumerate(points.reshape(2, 2, 2)):
            panel.scatter(corners, f"Value {side}", size=6)
        panel.axes.set(xlim=(-0.4, 2), ylim=y, xticks=[], yticks=[], aspect="equal")
        panel.axes.spines[:].set_visible(False)
    panel = chart.panel("Stability", x="Cosine between edges", y="", bounds=(0, np.inf))
    variation, _, transfer = np.moveaxis(results["box/by-shear"], -1, 0)
    panel.curve(SHEARS, variation, "Spread", marked=True)
    panel.bounds = SHARE
    panel.curve(SHEARS, transfer, "Right on all", marked=True)
    chart.legend(5)
    return chart


def dimension_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "The fewest dimensions in which free vectors and linear probes, trained together, read "
        "every concept with 99% accuracy. Under the sigmoid loss, the true value must be the only "
        f"one that is on. A point is missing if {s.free.dimensions} were too few in any seed."
    )
    chart, ks = Chart("dimensions", caption, columns=2), np.array(sorted(s.free.concepts))
    for loss in LOSSES:
        panel = chart.panel(f"{loss.title()} loss", x="Concepts, k", y="Dimensions", bounds=SIZE)
        for index, n in enumerate(sorted(s.free.values)):
            panel.curve(ks, results[f"{loss}/nearly"][:, index], f"n = {n}", marked=True)
        panel.curve(ks, ks[None], "k", "control")
        panel.curve(ks, 2 * ks[None], "2k", "control")
    chart.share_rows()
    chart.legend()
    return chart


def image_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Combinations of {', '.join(s.world.concepts)} from seed {results.measured_seeds[0]}."
        + " A frozen encoder is given larger images." * s.frozen
    )
    chart = Chart("images", caption, columns=2)
    for name in ("seen", "held-out"):
        draw_images(chart.panel(name.capitalize(), x="", y=""), results[f"pictures/{name}"][0])
    return chart


def series(s: Settings) -> Iterator[tuple[str, Role, float]]:
    """Each set of embeddings, its role and its shift."""
    yield "trained", "ours", -0.2
    if not s.world.embedding_file:
        yield "untrained", "control", 0.0
    yield "shuffled", "control", 0.2


def geometry_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) R² of a sum of concept vectors, as the embeddings are and whitened in the probes' "
        "span, with the most that the latter could be. (b) Mean absolute cosine within and "
        "across concepts. (c) Each seed's accuracy on held-out combinations."
    )
    chart = Chart("geometry", caption, columns=3)
    views = {
        ("Linearity", "R²"): {"Raw": "raw-r2", "White": "r2", "Ceiling": "ceiling"},
        ("Orthogonality", "|cos|"): {"Within": "within", "Across": "across"},
    }
    for (heading, y), metrics in views.items():
        panel = chart.panel(heading, x="", y=y, bounds=SHARE)
        for reader, role, shift in series(s):
            samples = results.columns(f"{reader}/{name}" for name in metrics.values())
            panel.points([*metrics], samples, reader.title(), role, shift=shift)
        panel.axes.set_ylim(0, 1.04)
    panel = chart.panel("Transfer", x="Whitened R²", y="Accuracy")
    for reader, role, _ in series(s):
        points = results.columns([f"{reader}/r2", f"{reader}/accuracy"])
        panel.scatter(points, reader.title(), role, size=3.5)
    panel.axes.set(xlim=(-0.04, 1.04), ylim=(0, 1.04))
    chart.legend()
    return chart


def concept_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Each concept's accuracy on held-out combinations, and the number of components that carry "
        "95% of the variance of its vectors."
    )
    chart = Chart("concepts", caption, columns=2)
    views = (
        ("Transfer", "Accuracy", "accuracy-by-concept", SHARE),
        ("Rank", "Components", "ranks", (1, np.inf)),
    )
    for heading, y, name, bounds in views:
        panel = chart.panel(heading, x="", y=y, bounds=bounds)
        for reader, role, shift in series(s):
            samples = results[f"{reader}/{name}"]
            panel.points(s.world.concepts, samples, reader.title(), role, shift=shift)
        panel.axes.set_ylim(bottom=0)
    chart.legend()
    return chart


def cosine_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Mean absolute cosine between two concepts' vectors, leaving out a vector with itself."
    )
    readers = [reader for reader, *_ in series(s)][:2]
    chart, places = Chart("cosines", caption, columns=2), range(len(s.world.concepts))
    for reader in readers:
        panel = chart.panel(reader.title(), x="", y="")
        image = panel.heatmap(results[f"{reader}/cosines"].mean(0), SHARE, "equal")
        panel.axes.set_xticks(places, s.world.concepts, rotation=45, ha="right")
        panel.axes.set_yticks(places, s.world.concepts)
    chart.colour_bar(image, "|cos|")
    return chart
