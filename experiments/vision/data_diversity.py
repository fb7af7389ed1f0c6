"""A network names unseen pairs of concepts once it has seen many pairs, not many images.

Of the n x n pairs, k in each row are trained on. One network is trained for each n, k and number
of images. A frozen encoder is given linear probes in their place.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.factors import additivity, cosines, fit_additive
from toys.analysis.logistic import fit_heads
from toys.errors import InputError
from toys.models.pretrained import Pretrained
from toys.models.vision import Classifier
from toys.plotting.charts import Chart
from toys.plotting.images import draw_images
from toys.plotting.panels import Panel
from toys.runs.claims import Claim, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import R2, SHARE, bounded
from toys.runs.results import Results
from toys.runs.settings import Distinct, Section, setting, under
from toys.training.job import Context, Job, Trained
from toys.worlds.combinations import cell_of, cyclic_split, every_combination, rank_in_cell, spread
from toys.worlds.embedding_files import Labelled, read_embeddings
from toys_experiments.vision import _encoders as encoders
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
    "Does Data Scaling Lead to Visual Compositional Generalization?",
    authors=("Uselis", "Dittadi", "Oh"),
    year=2025,
    arxiv="2507.07102",
)
DEPARTURES = (
    SPRITES_DEPARTURE,
    RESNET_DEPARTURE,
    FROZEN_DEPARTURE,
    "Every network takes the same number of steps, where the authors train for 100 epochs.",
    "Verdicts use the last step. The authors choose the step on the unseen pairs themselves.",
    "Cosines are absolute, since their signed mean is near zero for any geometry.",
    "A frozen encoder gets a linear probe, where the authors take the best of three kinds.",
)
Counts = tuple[Annotated[int, Field(ge=1, le=MOST_IMAGES)], ...]


class World(Source):
    concepts: Annotated[tuple[str, ...], Distinct] = setting(
        ("shape", "colour"), "The two labelled factors", guessed=True, min_length=2, max_length=2
    )
    values: int = setting(10, "n, of each concept", guessed=True, ge=3, le=64)
    test_images: int = setting(1024, "Of unseen pairs", guessed=True, ge=1, le=20_000)
    grid_images: int = setting(100, "Of each pair, to measure the features", ge=2, le=1000)

    @model_validator(mode="after")
    def _the_concepts_exist(self) -> Self:
        self.check_concepts(self.concepts, (self.values,) * 2)
        return self


class Sweep(Section):
    pairs: Annotated[Counts, Distinct] = setting(
        (2, 3, 5, 7), "Each k below n to try, besides 1 and n - 1", guessed=True
    )
    values: Annotated[tuple[Annotated[int, Field(ge=2, le=64)], ...], Distinct] = setting(
        (3, 6), "Each smaller n to try at k = n - 1", guessed=True
    )
    volumes: Annotated[Counts, Distinct] = setting(
        (7500, 15_000, 30_000, 120_000), "Images to try at k = 1, 2 and n - 1", min_length=2
    )
    volume_values: int = setting(
        3, "The n at which volumes are tried, at most the world's", ge=3, le=64
    )


class Cell(NamedTuple):
    n: int
    k: int
    images: int

    def __str__(self) -> str:
        return f"n{self.n}-k{self.k}-{self.images}"


class Settings(Shared):
    world: World = World()
    sweep: Sweep = Sweep()

    def unused(self) -> Mapping[str, str]:
        own = "sweep.values", "sweep.volume", "world.test_images", "world.grid_images"
        return self.untrained_parts(self.world.embedding_file, *own)

    @property
    def frozen(self) -> bool:
        return bool(self.encoder.name or self.world.embedding_file)

    @property
    def by_pairs(self) -> list[Cell]:
        n = self.world.values
        images = 0 if self.frozen else self.train.images
        return [Cell(n, k, images) for k in sorted({1, *self.sweep.pairs, n - 1}) if k < n]

    @property
    def by_values(self) -> list[Cell]:
        sizes = sorted({min(n, self.world.values) for n in (*self.sweep.values, self.world.values)})
        return [Cell(n, n - 1, self.train.images) for n in sizes]

    @property
    def by_volume(self) -> list[list[Cell]]:
        """A row for each of k = 1, 2 and n - 1."""
        n, volumes = min(self.sweep.volume_values, self.world.values), sorted(self.sweep.volumes)
        return [[Cell(n, k, images) for images in volumes] for k in sorted({1, 2, n - 1})]

    @property
    def trained_cells(self) -> list[Cell]:
        every = set(self.by_pairs).union(self.by_values, *self.by_volume)
        return [] if self.frozen else sorted(every)

    @model_validator(mode="after")
    def _every_seen_pair_has_an_image(self) -> Self:
        for each in self.trained_cells:
            if each.images < each.n * each.k:
                raise ValueError(f"{each.images} images cannot show {each.n * each.k} pairs")
        return self


QUICK_GRID = (
    QUICK
    | under("world", values=8, test_images=256, grid_images=32)
    | under("sweep", pairs=(2, 3, 4, 5), values=(3, 4, 6), volumes=(512, 2048, 8192))
    | under("sweep", volume_values=8)
)
PRESETS = {
    "smoke": Preset(
        SMOKE
        | under("world", values=3, test_images=8, grid_images=4)
        | under("sweep", volumes=(16, 32)),
        seeds=1,
    ),
    "quick": Preset(QUICK_GRID, seeds=4),
    "dinov2": Preset(QUICK_GRID | DINOV2),
    "paper": Preset(seeds=4),
}

INTERACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)


def grid_of(s: Settings) -> encoders.Grid:
    w = s.world
    return encoders.grid_of(w.concepts, (w.values,) * 2, w.pixels, w.image_file)


def least_frozen(n: int) -> int:
    """Images of each pair, so that half of those at k = 1 are as many as the pairs at n - 1."""
    return 2 * (n - 1)


def frozen_images(s: Settings) -> encoders.FrozenImages:
    w, n = s.world, s.world.values
    return encoders.FrozenImages(s.encoder, w.concepts, (n, n), w.image_file, least_frozen(n))


def examples_of(s: Settings, n: int, seed: int, labels: np.ndarray, *, test: bool) -> Any:
    """A smaller grid's values are spread over the whole one's."""
    return grid_of(s).examples(seed, spread(n, s.world.values)[labels], test=test)


def jobs(s: Settings) -> dict[str, Job]:
    if s.world.embedding_file:  # each of these refuses bad input before anything is written
        from_file(s)
    elif s.encoder.name:
        Pretrained(s.encoder.name)
        frozen_images(s)
    else:
        grid_of(s).examples(0, np.zeros((s.world.grid_images, 2), int), test=True)

    def data(cell: Cell, seed: int) -> dict[str, Any]:
        pairs = every_combination((cell.n,) * 2)
        seen = cyclic_split(pairs, cell.n, cell.k)
        labels = encoders.in_turn(pairs[seen], cell.images)
        unseen = np.random.default_rng(seed).permutation(pairs[~seen])
        unseen = encoders.in_turn(unseen, s.world.test_images)
        return {
            "labels": labels,
            "examples": examples_of(s, cell.n, seed, labels, test=False),
            "unseen": (examples_of(s, cell.n, seed, unseen, test=True), unseen),
        }

    def record(model: Classifier, context: Context) -> dict[str, Array]:
        examples, labels = context.data["unseen"]
        return {"unseen": (model.read(grid_of(s).images(examples)) == labels).mean(0)}

    return {
        str(cell): encoders.classifier_job(
            s, grid_of(s), (cell.n,) * 2, partial(data, cell), record=record
        )
        for cell in s.trained_cells
    }


def from_file(s: Settings) -> Labelled:
    """The rows of n values of each concept, spread over those that the file has."""
    n, file = s.world.values, s.world.embedding_file
    embeddings, labels = read_embeddings(file, s.world.concepts)
    if (available := labels.max(0) + 1).min() < n:
        raise InputError(f"world.values is {n}, and a concept of {file} has {available.min()}.")
    matches = labels[..., None] == np.array([spread(n, count) for count in available])
    used = matches.any(2).all(1)
    labels = matches.argmax(2)[used]
    if (fewest := np.bincount(cell_of(labels, (n, n)), minlength=n * n).min()) < least_frozen(n):
        raise InputError(
            f"With world.values={n}, each pair needs {least_frozen(n)} embeddings, and one in "
            f"{file} has {fewest}."
        )
    return Labelled(embeddings[used], labels)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    seed, n = encoders.host_seed(key), s.world.values
    random = np.random.default_rng(seed)
    found = planted(random, n)
    if not s.world.embedding_file:
        examples = examples_of(s, n, seed, every_combination((n, n)), test=True)
        found["pictures"] = encoders.pictures(grid_of(s), examples)
    if s.frozen:
        return found | probe_frozen(s, random)
    for cell in s.trained_cells:
        run, pairs = trained[str(cell)], every_combination((cell.n,) * 2)
        labels = encoders.in_turn(pairs, len(pairs) * s.world.grid_images)
        examples = examples_of(s, cell.n, seed, labels, test=True)
        embeddings = encoders.features(grid_of(s), run.model.encoder, examples)
        logits = np.asarray(run.model.heads(embeddings))
        right = logits.reshape(-1, 2, cell.n).argmax(2) == labels
        history = run.history["unseen"]
        scores = {
            "seen": right[cyclic_split(labels, cell.n, cell.k)].mean(0),
            "unseen": history[-1],
            "oracle": history[history.mean(1).argmax()],
        }
        if cell in s.by_pairs:
            scores |= structure(random, Labelled(embeddings, labels), n)
        if cell == s.by_pairs[-1]:
            embeddings = encoders.features(grid_of(s), run.untrained.encoder, examples)
            found |= by_concept(s, "control", structure(random, Labelled(embeddings, labels), n))
        found |= by_concept(s, cell, scores)
    return found


def by_concept(s: Settings, prefix: object, scores: Mapping[str, Any]) -> dict[str, Any]:
    """A score with a value for each concept also gives their mean."""
    found = {f"{prefix}/{name}": np.mean(values) for name, values in scores.items()}
    for name, values in scores.items():
        if np.ndim(values):
            found |= {f"{prefix}/{name}/{c}": values[i] for i, c in enumerate(s.world.concepts)}
    return found


def structure(random: np.random.Generator, data: Labelled, n: int) -> dict[str, Any]:
    """Probes are fitted to half of each pair's images, and scored on the others."""
    (x, labels), fitted = data, rank_in_cell(random, data.labels) % 2 == 0
    decoded = fit_heads(x[fitted], labels[fitted]).read(x[~fitted])
    return {
        "decodable": (decoded == labels[~fitted]).mean(0),
        "r2": additivity(x, labels),
        "cosine": cosines(fit_additive(x, labels).factors)[0, 1],
        "recovered": recover(data, cyclic_split(labels, n, 2)),
    }


def recover(data: Labelled, seen: Bool[np.ndarray, " count"]) -> Float[np.ndarray, " 2"]:
    """Accuracy on the other pairs, of the additive model that the seen ones determine."""
    x, labels = data
    right = fit_additive(x[seen], labels[seen]).read(x[~seen]) == labels[~seen]
    return np.asarray(right.mean(0))


def planted(random: np.random.Generator, n: int) -> dict[str, Any]:
    """The proposition: sums of random vectors, to which each pair adds a vector of its own."""
    labels = every_combination((n, n))
    vectors, own = random.normal(size=(2, n, 4 * n)), random.normal(size=(n * n, 4 * n))
    sums = vectors[0, labels[:, 0]] + vectors[1, labels[:, 1]]
    found: dict[str, Any] = {}
    for k in (1, 2):
        seen = cyclic_split(labels, n, k)
        scores = [
            recover(Labelled(sums + size * own, labels), seen).mean() for size in INTERACTIONS
        ]
        found |= {f"planted/k{k}": scores[0], f"planted/k{k}/by-interaction": scores}
    return found


def probe_frozen(s: Settings, random: np.random.Generator) -> dict[str, Any]:
    """Each seed pairs the values anew, and gives every k the same number of images."""
    n = s.world.values
    if s.world.embedding_file:
        x, labels = from_file(s)
    else:
        images = frozen_images(s)
        x, labels = images.embed(), images.labels
    labels = np.column_stack([random.permutation(n)[column] for column in labels.T])
    found = by_concept(s, "control", structure(random, Labelled(random.permutation(x), labels), n))
    geometry, ranks = structure(random, Labelled(x, labels), n), rank_in_cell(random, labels)
    budget = np.sum(cyclic_split(labels, n, 1) & (ranks % 2 == 0))
    for cell in s.by_pairs:
        seen, test = cyclic_split(labels, n, cell.k), ranks % 2 == 1
        offered = np.flatnonzero(seen & ~test)
        rows = offered[np.argsort(ranks[offered], kind="stable")][:budget]
        right = fit_heads(x[rows], labels[rows]).read(x) == labels
        scores = {"seen": right[seen & test].mean(0), "unseen": right[~seen].mean(0)}
        found |= by_concept(s, cell, scores | geometry | {"images": len(rows)})
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return encoders.sample(grid_of(s), key, count)


BOUNDS = bounded(R2, "*/r2") | bounded(
    SHARE, "*seen*", "*/decodable*", "*/cosine", "*/recovered", "planted/*"
)


def claims(s: Settings) -> Iterator[Claim]:
    least, most = s.by_pairs[0], s.by_pairs[-1]
    reader, control = ("a probe", "shuffled") if s.frozen else ("the network", "untrained")

    def learns(*cells: Cell) -> tuple[Rule, ...]:
        floor = 1 / s.world.values + 0.2 if s.frozen else 0.9
        return tuple(Rule(f"{each}/seen", above=floor, bounds=SHARE) for each in cells)

    yield Claim(
        "diversity",
        f"With more pairs and no more images, {reader} names unseen pairs better.",
        (Rule(f"{most}/unseen", minus=f"{least}/unseen", above=0.2),),
        control=("at k = 1", f"{least}/unseen"),
        requires=learns(least, most),
    )
    for concept in s.world.concepts:
        before = f"{least}/unseen/{concept}"
        yield Claim(
            f"diversity-{concept}",
            f"That is so of {concept} alone, if it had room to improve.",
            (Rule(f"{most}/unseen/{concept}", minus=before, above=0.2),),
            control=("at k = 1", before),
            requires=(*learns(least, most), Rule(before, below=0.8, bounds=SHARE)),
        )
    if not s.frozen:
        small = s.by_values[0]
        if small != most:
            yield Claim(
                "more-values",
                f"At k = n - 1, unseen pairs are named better with {most.n} values than {small.n}.",
                (Rule(f"{most}/unseen", minus=f"{small}/unseen", above=0.1),),
                control=(f"at n = {small.n}", f"{small}/unseen"),
                requires=learns(small, most),
            )
        for few, *_, many in s.by_volume:
            yield Claim(
                f"volume-k{few.k}",
                f"At k = {few.k}, {many.images:,} images gain under ten points on {few.images:,}.",
                (Rule(f"{many}/unseen", minus=f"{few}/unseen", below=0.1),),
                control=("fewest images", f"{few}/unseen"),
                requires=learns(many),
                extension=few.k > 1,
            )
    # Our own networks are compared with the one that saw fewest pairs.
    start, base = ("Its", "control") if s.frozen else ("As pairs are added, the", least)
    verb, shown = ("are", control) if s.frozen else ("become", "at k = 1")
    views = (
        ("decodable", "linearly decodable", {"above": 0.9}, {"above": 0.05}),
        ("r2", "additive (R²)", {"above": 0.8}, {"above": 0.05}),
        ("cosine", "orthogonal between concepts", {"below": 0.2}, {"below": -0.05}),
    )
    level: Any
    change: Any
    for name, words, level, change in views:
        rules = (
            Rule(f"{most}/{name}", bounds=SHARE, **level),
            Rule(f"{most}/{name}", minus=f"{base}/{name}", **change),
        )
        yield Claim(
            name,
            f"{start} features {verb} {words}.",
            # Shuffled labels give random vectors, which are orthogonal too.
            rules[:1] if s.frozen and name == "cosine" else rules,
            control=(shown, f"{base}/{name}"),
            requires=learns(most),
        )
    yield Claim(
        "proposition",
        "With exactly additive features, two pairs per value name all the others.",
        (Rule("planted/k2", above=0.99, bounds=SHARE), Rule("planted/k1", below=0.9)),
        control=("one pair", "planted/k1"),
    )
    yield Claim(
        "recovery",
        f"From two pairs per value, the {'encoder' if s.frozen else 'most diverse network'}'s "
        "features name each concept in most of the others.",
        (
            Rule(f"{most}/recovered", above=0.5, bounds=SHARE),
            *(Rule(f"{most}/recovered/{c}", above=0.5, bounds=SHARE) for c in s.world.concepts),
            Rule(f"{most}/recovered", minus="control/recovered", above=0.2),
        ),
        control=(control, "control/recovered"),
        extension=not s.frozen,
    )


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    if not s.world.embedding_file:
        yield image_chart(s, results)
    yield accuracy_chart(s, results)
    if not s.frozen:
        yield volume_chart(s, results)
        yield oracle_chart(s, results)
        yield structure_chart(s, results)
    yield recovery_chart(s, results)


def image_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"An image of each pair, from seed {results.measured_seeds[0]}. Framed pairs are trained "
        "on, and the others are the test set."
        + " A frozen encoder is given larger images, and each seed pairs the values anew."
        * s.frozen
    )
    n, ks = s.world.values, sorted({1, 2, s.world.values - 1})
    chart = Chart("images", caption, columns=len(ks))
    sheet = results["pictures"][0].reshape(n, n, s.world.pixels, s.world.pixels, 3)
    for k in ks:
        panel = chart.panel(f"k = {k}", x=s.world.concepts[1], y=s.world.concepts[0])
        seen = cyclic_split(every_combination((n, n)), n, k).reshape(n, n)
        draw_images(panel, sheet, seen, "Seen in training")
    chart.legend()
    return chart


def per_concept(
    s: Settings, results: Results, panel: Panel, x: list[Any], cells: list[Cell], name: str
) -> None:
    for concept in s.world.concepts:
        samples = results.columns(f"{cell}/{name}/{concept}" for cell in cells)
        panel.curve(x, samples, concept.capitalize(), marked=True)
    panel.axes.set_ylim(-0.03, 1.03)


def control_levels(s: Settings, results: Results, panel: Panel, name: str) -> None:
    kind = "Shuffled" if s.frozen else "Untrained"
    for concept in s.world.concepts:
        panel.level(results[f"control/{name}/{concept}"], f"{kind}, {concept}")


def accuracy_panel(
    s: Settings, results: Results, chart: Chart, heading: str, axis: str, cells: list[Cell]
) -> Panel:
    words = {"k": "Pairs seen per value, k", "n": "Values, n", "images": "Training images"}
    panel = chart.panel(heading, x=words[axis], y="Accuracy on unseen pairs", bounds=SHARE)
    x = [getattr(cell, axis) for cell in cells]
    per_concept(s, results, panel, x, cells, "unseen")
    panel.curve(x, results.columns(f"{cell}/seen" for cell in cells), "Seen pairs", "control")
    panel.curve(x, np.array([[1 / cell.n for cell in cells]]), "Chance", "control")
    return panel


def accuracy_chart(s: Settings, results: Results) -> Chart:
    images = int(results[f"{s.by_pairs[-1]}/images"][0]) if s.frozen else s.train.images
    caption = (
        f"Each concept's accuracy on unseen pairs, for {'a probe' if s.frozen else 'a network'} "
        f"given {images:,} images. Accuracy on new images of seen pairs is over both concepts."
    )
    chart = Chart("diversity", caption, columns=1 if s.frozen else 2)
    accuracy_panel(s, results, chart, f"n = {s.world.values}", "k", s.by_pairs)
    if not s.frozen:
        accuracy_panel(s, results, chart, "k = n - 1", "n", s.by_values)
        chart.share_rows()
    chart.legend()
    return chart


def volume_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "More images of the same pairs, with the same number of steps. At k = 1 each label gives "
        "the other away, so no number of images could tell the concepts apart."
    )
    chart = Chart("volume", caption, columns=len(s.by_volume))
    for cells in s.by_volume:
        heading = f"n = {cells[0].n}, k = {cells[0].k}"
        axes = accuracy_panel(s, results, chart, heading, "images", cells).axes
        axes.set_xscale("log")
        axes.set_xticks([cell.images for cell in cells], [f"{cell.images:,}" for cell in cells])
        axes.minorticks_off()
    chart.share_rows()
    chart.legend()
    return chart


def oracle_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Accuracy on unseen pairs at the last step, and at the step that an oracle picks by that "
        "same accuracy, over both concepts, among about a hundred. The paper reports the oracle's."
    )
    chart = Chart("oracle", caption, columns=2)
    for concept in s.world.concepts:
        panel = chart.panel(
            concept.capitalize(), x="Pairs seen per value, k", y="Accuracy", bounds=SHARE
        )
        for name, label in (("unseen", "Last step"), ("oracle", "Oracle")):
            samples = results.columns(f"{cell}/{name}/{concept}" for cell in s.by_pairs)
            panel.curve([cell.k for cell in s.by_pairs], samples, label, marked=True)
        panel.axes.set_ylim(-0.03, 1.03)
    chart.share_rows()
    chart.legend()
    return chart


def structure_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "The features of all pairs, by the share of pairs trained on. (a) Fresh linear probes. "
        "(b) R² of a sum of two concept vectors, over single images. (c) Mean absolute "
        "cosine between the two concepts' vectors."
    )
    chart = Chart("structure", caption, columns=3)
    coverage = [100 * cell.k / cell.n for cell in s.by_pairs]
    views = {
        "decodable": ("Decodability", "Accuracy"),
        "r2": ("Linearity", "R²"),
        "cosine": ("Orthogonality", "|cos|"),
    }
    for name, (heading, y) in views.items():
        panel = chart.panel(heading, x="Coverage (%)", y=y, bounds=SHARE)
        if name == "decodable":
            per_concept(s, results, panel, coverage, s.by_pairs, name)
            control_levels(s, results, panel, name)
        else:
            samples = results.columns(f"{cell}/{name}" for cell in s.by_pairs)
            panel.curve(coverage, samples, "Both", marked=True)
            panel.level(results[f"control/{name}"], "Untrained, both")
        panel.axes.set_ylim(-0.03, 1.03)
    chart.legend(3)
    return chart


def recovery_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "An additive model is solved from some pairs, and names the others. (a) Planted "
        "sums, with a random vector added to each pair, relative to a concept's. (b) Measured "
        "features, from two pairs per value."
        + " Above k = 2, the network itself was trained on some of the others."
        * (not s.frozen)
    )
    chart = Chart("recovery", caption, columns=2)
    left = chart.panel("Planted", x="Interaction", y="Accuracy on other pairs", bounds=SHARE)
    if s.frozen:
        right = chart.panel("Frozen encoder", x="", y="Accuracy", bounds=SHARE)
        for concept in s.world.concepts:
            samples = results.columns([f"{s.by_pairs[-1]}/recovered/{concept}"])
            right.points([concept], samples, concept.capitalize())
    else:
        right = chart.panel("Trained networks", x="k in training", y="Accuracy", bounds=SHARE)
        per_concept(s, results, right, [cell.k for cell in s.by_pairs], s.by_pairs, "recovered")
    control_levels(s, results, right, "recovered")
    for k, label in ((2, "Two pairs per value"), (1, "One pair")):
        left.curve(INTERACTIONS, results[f"planted/k{k}/by-interaction"], label, marked=True)
    left.axes.set_ylim(-0.03, 1.03)
    chart.share_rows()
    chart.legend(3)
    return chart
