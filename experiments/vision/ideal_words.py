"""A caption's embedding is nearly a sum of one vector for each of its words: the ideal words.

The paper's theorem ties that to the words being independent given the image. So small image-text
models are trained on captions whose mistakes are more or less dependent. Another never sees some
pairs of colour and shape, and is asked to name them.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from math import inf
from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from pydantic import Field, model_validator
from scipy.spatial.distance import pdist

from toys.analysis.batching import map_in_batches
from toys.analysis.factors import additivity, explained, fit_additive
from toys.analysis.spectra import unit
from toys.errors import InputError
from toys.models.architecture import Architecture
from toys.models.pretrained import Pretrained
from toys.models.vision import ImageText
from toys.plotting.charts import Chart
from toys.plotting.images import draw_images
from toys.plotting.style import GREYS
from toys.runs.claims import Claim, Published, Rule
from toys.runs.embeddings import embed_cached
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, R2, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import Distinct, Section, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import contrastive
from toys.training.optimizers import adamw
from toys.worlds.captions import Captions
from toys.worlds.combinations import cell_of, cyclic_split, every_combination
from toys.worlds.sprite_grids import SpriteGrid
from toys.worlds.sprites import COLOURS, SHAPES
from toys_experiments.vision import _encoders as encoders
from toys_experiments.vision._settings import (
    FROZEN_DEPARTURE,
    NAMED_VALUES,
    QUICK,
    RESNET_DEPARTURE,
    SMOKE,
    Shared,
)

PAPER = Paper(
    "Linear Spaces of Meanings: Compositional Structures in Vision-Language Models",
    authors=("Trager", "Perera", "Zancato", "Achille", "Bhatia", "Soatto"),
    year=2023,
    arxiv="2302.14383",
    analogue=True,
)
DEPARTURES = (
    "The authors train nothing: they study CLIP ViT-L/14 on photographs. Our images are sprites, "
    "and unless a frozen encoder is named, the model is ours. `paper` is only a larger one.",
    RESNET_DEPARTURE,
    FROZEN_DEPARTURE,
    "Verdicts fit ideal words to some pairs and score them on others. The authors' in-sample "
    "scores are reported beside them.",
    "Our contrastive loss is given each image's whole distribution of captions, and not a sample.",
    "The dependent captions and the shuffled control are our additions.",
    "The paper's idioms, debiasing and generated images are not reproduced.",
)


class World(Section):
    values: int = setting(12, "Of colour, and of shape", guessed=True, ge=3, le=NAMED_VALUES)
    held_out: int = setting(3, "Unseen shapes for each colour", guessed=True, ge=1)
    pixels: int = setting(64, "Side of an image", guessed=True, ge=8, le=256)
    test_images: int = setting(32, "Of each pair", guessed=True, ge=1, le=1000)

    @model_validator(mode="after")
    def _ideal_words_are_determined(self) -> Self:
        if self.held_out > self.values - 2:
            raise ValueError("world.held_out must leave two pairs for each of world.values")
        return self


class Text(Section):
    layers: int = setting(4, "Of the text transformer", guessed=True, ge=1, le=64)
    heads: int = setting(8, "Each adds 32 to the embeddings' width", guessed=True, ge=1, le=64)
    single_words: float = setting(0.3, "Captions that name one concept", guessed=True, ge=0, lt=1)
    values: int = setting(
        4, "Of each concept, where dependence varies", guessed=True, ge=3, le=NAMED_VALUES
    )
    noise: float = setting(0.3, "The share of words replaced there", guessed=True, gt=0, lt=1)
    dependences: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Distinct] = setting(
        (0.5, 0.8, 1.0), "How often mistakes coincide, besides 0", guessed=True, min_length=1
    )


class Settings(Shared):
    world: World = World()
    text: Text = Text()

    def unused(self) -> Mapping[str, str]:
        return self.untrained_parts("", "text.", "world.test_images")

    @property
    def dependences(self) -> list[float]:
        return [0.0, *sorted(self.text.dependences)]


QUICK_GRID = (
    QUICK
    | under("world", values=8, held_out=2, test_images=16)
    | under("text", layers=1, heads=2, dependences=(0.8, 1.0))
    | under("train", steps=1500, learning_rate=0.002)
)
PRESETS = {
    "smoke": Preset(
        SMOKE
        | under("world", values=3, held_out=1, test_images=2)
        | under("text", layers=1, heads=1, values=3, dependences=(1.0,)),
        seeds=1,
    ),
    "quick": Preset(QUICK_GRID, seeds=4),
    "siglip": Preset(QUICK_GRID | {"encoder.name": "google/siglip-base-patch16-224"}),
    "paper": Preset(seeds=4),
}

CONCEPTS = ("shape", "colour")
HEAD_WIDTH = 32
PRISM = 3, 2  # shapes and colours


class Embedded(NamedTuple):
    """Unit vectors. The texts are each pair, then each shape alone, then each colour alone."""

    texts: Float[np.ndarray, "captions width"]
    images: Float[np.ndarray, "count width"]
    labels: Int[np.ndarray, "count 2"]


def grid_of(n: int, pixels: int) -> SpriteGrid:
    return SpriteGrid(CONCEPTS, (n, n), pixels)


def every_caption(n: int) -> Int[np.ndarray, "captions 2"]:
    """A shape and a colour, either of which is n if it is not named."""
    alone = np.column_stack([np.arange(n), np.full(n, n)])
    return np.vstack([every_combination((n, n)), alone, alone[:, ::-1]])


def prompts(n: int) -> list[str]:
    """The paper's wording."""
    shapes, colours = [*SHAPES[:n], "object"], [*(f"{name} " for name in [*COLOURS][:n]), ""]
    return [
        f"{'an ' * (max(shape, colour) < n)}image of a {colours[colour]}{shapes[shape]}"
        for shape, colour in every_caption(n).tolist()
    ]


@partial(jax.jit, static_argnums=0)
def embed_captions(n: int, model: ImageText) -> Float[Array, "captions width"]:
    """Our captions are "a COLOUR SHAPE", "a SHAPE" and "a COLOUR object"."""
    shapes, colours = every_caption(n).T
    tokens = np.column_stack([0 * shapes, 1 + colours, 2 + n + shapes])
    return model.text(jnp.asarray(tokens), jnp.asarray(tokens != 1 + n))


@partial(jax.jit, static_argnums=0)
def embed_images(grid: SpriteGrid, model: ImageText, examples: Any) -> Array:
    return model.image(grid.images(examples))


def seen_pairs(random: np.random.Generator, n: int, held_out: int) -> Bool[np.ndarray, " pairs"]:
    """Every value is in as many, so that no word is commoner than another."""
    labels = np.column_stack([random.permutation(n)[each] for each in every_combination((n, n)).T])
    return cyclic_split(labels, n, n - held_out)


def jobs(s: Settings) -> dict[str, Job]:
    if s.encoder.name:
        if not Pretrained(s.encoder.name).reads_text:
            raise InputError(f"{s.encoder.name} has no text encoder. Name one like CLIP or SigLIP.")
        return {}
    noisy = {f"dependence-{d:g}": noisy_captions(s, d) for d in s.dependences}
    return {"held-out": contrastive_job(s, Captions(s.world.values), s.world.held_out)} | {
        name: contrastive_job(s, captions, 0) for name, captions in noisy.items()
    }


def noisy_captions(s: Settings, dependence: float) -> Captions:
    return Captions(s.text.values, s.text.noise, dependence)


def contrastive_job(s: Settings, captions: Captions, held_out: int) -> Job:
    n, width, single = captions.values, HEAD_WIDTH * s.text.heads, s.text.single_words
    grid, pairs = grid_of(n, s.world.pixels), captions.probabilities
    alone = (single / 2 * pairs.reshape(-1, n, n).sum(axis) for axis in (2, 1))
    chances = np.hstack([(1 - single) * pairs, *alone])  # of every caption, for each true pair
    text = Architecture(
        vocabulary=3 + 2 * n,
        context=3,
        layers=s.text.layers,
        width=width,
        heads=s.text.heads,
        mlp_width=2 * width,
        causal=False,
        embedding_scale=1.0,
    )

    def data(seed: int) -> dict[str, Any]:
        seen = seen_pairs(np.random.default_rng(seed), n, held_out)
        labels = encoders.in_turn(every_combination((n, n))[seen], s.train.images)
        return {"labels": labels, "examples": grid.examples(seed, labels), "seen": seen}

    def init(context: Context) -> ImageText:
        encoder_key, key = jax.random.split(context.key)
        return ImageText(encoders.new_encoder(s.model, encoder_key), s.model.width, text, key=key)

    def loss(model: ImageText, context: Context) -> Array:
        images, labels = encoders.draw_batch(grid, context.data, context.key, s.train.batch_size)
        logits = model.logits(model.image(images), embed_captions(n, model))
        return contrastive(logits, jnp.asarray(chances)[n * labels[:, 0] + labels[:, 1]])

    return fit(init, loss, adamw(s.train), steps=s.train.steps, data=data, scan=False)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    seed, n = encoders.host_seed(key), s.world.values
    random = np.random.default_rng(seed)
    found: dict[str, Any] = {}
    if s.encoder.name:
        seen, readers = seen_pairs(random, n, s.world.held_out), frozen(s)
    else:
        run, embed = trained["held-out"], partial(embed_grid, s.world, seed)
        seen = run.data["seen"]
        readers = {"trained": embed(n, run.model), "untrained": embed(n, run.untrained)}
        for d in s.dependences:
            embedded = embed(s.text.values, trained[f"dependence-{d:g}"].model)
            scores = compare_with_truth(noisy_captions(s, d), embedded)
            found |= {f"dependence-{d:g}/{name}": value for name, value in scores.items()}
    texts, images, labels = readers["trained"]
    parts = by_kind(n, texts)
    readers["shuffled"] = Embedded(np.vstack([*map(random.permutation, parts)]), images, labels)
    for reader, embedded in readers.items():
        scores = decompose(n, embedded.texts, seen) | classify(n, embedded, seen)
        found |= within(reader, scores)
    grid = grid_of(n, s.world.pixels)
    shown = encoders.pictures(grid, grid.examples(seed, every_combination((n, n)), test=True))
    return found | {"seen": seen, "pictures": shown}


def embed_grid(s: World, seed: int, n: int, model: ImageText) -> Embedded:
    grid, labels = grid_of(n, s.pixels), np.tile(every_combination((n, n)), (s.test_images, 1))
    examples = grid.examples(seed, labels, test=True)
    images = map_in_batches(partial(embed_images, grid, model), examples, encoders.BATCH)
    return Embedded(np.asarray(embed_captions(n, model), float), images, labels)


def frozen(s: Settings) -> dict[str, Embedded]:
    """As in the paper, the untrained control is of the text encoder alone."""
    n, found = s.world.values, {}
    images = encoders.FrozenImages(s.encoder, CONCEPTS, (n, n))
    seen, texts = unit(images.embed()), prompts(n)
    for reader in ("trained", "untrained"):
        model = Pretrained(s.encoder.name, untrained=reader == "untrained")
        read = embed_cached(model.texts, model.identity, texts.__getitem__, len(texts))
        found[reader] = Embedded(unit(read), seen, images.labels)
    return found


def by_kind(n: int, texts: np.ndarray) -> list[np.ndarray]:
    """The pairs, the shapes alone and the colours alone."""
    return np.split(texts, [n * n, n * n + n])


def decompose(n: int, texts: np.ndarray, seen: Bool[np.ndarray, " pairs"]) -> dict[str, Any]:
    """Distances from each pair's embedding to its ideal words' sum and its real words' mean."""
    labels, (pairs, shapes, colours) = every_combination((n, n)), by_kind(n, texts)
    sums = {
        "ideal": fit_additive(pairs, labels).predict(labels),
        "fitted": fit_additive(pairs[seen], labels[seen]).predict(labels),
        "real": (shapes[labels[:, 0]] + colours[labels[:, 1]]) / 2,
    }
    away = {name: np.linalg.norm(pairs - each, axis=1) for name, each in sums.items()}
    distances = {"iw": away["ideal"], "rw": away["real"], "avg": pdist(pairs)}
    distances |= {"iw-held-out": away["fitted"][~seen], "rw-held-out": away["real"][~seen]}
    found = {name: each.mean() for name, each in distances.items()}
    found |= {f"{name}-squared": np.square(each).mean() for name, each in distances.items()}
    return found | {
        "nearer": found["rw-held-out"] - found["iw-held-out"],
        "r2": explained(pairs, sums["ideal"]),
        "r2-held-out": explained(pairs[~seen], sums["fitted"][~seen]),
        "prism": prism(n, pairs),
    }


def classify(n: int, embedded: Embedded, seen: Bool[np.ndarray, " pairs"]) -> dict[str, Any]:
    """On images of held-out pairs, with every pair as a candidate. Words are not renormalised."""
    cells, (pairs, *words) = every_combination((n, n)), by_kind(n, embedded.texts)
    unseen = ~seen[cell_of(embedded.labels, (n, n))]
    images, labels = embedded.images[unseen], embedded.labels[unseen]
    vocabularies = {
        "real": words,
        "ideal": fit_additive(pairs[seen], cells[seen]).factors,
        "averaged": fit_additive(pairs, cells).factors,
    }
    named = {"prompt": cells[(images @ pairs.T).argmax(1)]}
    for name, vocabulary in vocabularies.items():
        named[name] = np.column_stack([(images @ vectors.T).argmax(1) for vectors in vocabulary])
    found = {}
    for name, guesses in named.items():
        right = guesses == labels
        found[f"{name}/pair"] = right.all(1).mean()
        found |= {f"{name}/{concept}": right[:, i].mean() for i, concept in enumerate(CONCEPTS)}
    return found


def compare_with_truth(captions: Captions, embedded: Embedded) -> dict[str, Any]:
    """The theorem is about what images can see of a text, so the logits are scored as well."""
    n = captions.values
    labels, pairs = every_combination((n, n)), embedded.texts[: n * n]
    logits = pairs @ embedded.images.T
    return {
        "r2": additivity(pairs, labels),
        "logit-r2": additivity(logits, labels),
        "exact-r2": additivity(np.log(captions.probabilities).T, labels),
        "information": captions.information,
        "accuracy": np.mean(logits.argmax(0) == cell_of(embedded.labels, (n, n))),
        "prism": prism(n, pairs),
    }


def prism(n: int, pairs: np.ndarray) -> Float[np.ndarray, "3 2 3"]:
    """The first three principal components of three shapes in two colours, at unit spread."""
    corners = pairs.reshape(n, n, -1)[: PRISM[0], : PRISM[1]].reshape(np.prod(PRISM), -1)
    basis, sizes, _ = np.linalg.svd(corners - corners.mean(0), full_matrices=False)
    points = (basis * np.sign(basis[0] + 1e-12) * sizes / np.linalg.norm(sizes))[:, :3]
    return np.asarray(points.reshape(*PRISM, 3))


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return encoders.sample(grid_of(s.world.values, s.world.pixels), key, count)


BOUNDS = (
    bounded(R2, "*/r2*")
    | bounded(SHARE, "*/pair", "*/accuracy")
    | bounded(SIZE, "*/iw*", "*/rw", "*/avg-squared")
    | bounded(ANY, "*/nearer")
)


def claims(s: Settings) -> Iterator[Claim]:
    sees = Rule("trained/prompt/pair", minus="shuffled/prompt/pair", above=0.3)
    yield Claim(
        "decomposable",
        "A caption's embedding is nearly a sum of ideal words, fitted to other captions (R²).",
        (
            Rule("trained/r2-held-out", above=0.8, bounds=(-inf, 1)),
            Rule("trained/r2-held-out", minus="shuffled/r2-held-out", above=0.5),
        ),
        control=("shuffled", "shuffled/r2-held-out"),
        requires=(sees,),
    )
    yield Claim(
        "shared-words",
        "So is an untrained text encoder's, just because captions share words.",
        (Rule("untrained/r2-held-out", above=0.8, bounds=(-inf, 1)),),
        control=("shuffled", "shuffled/r2-held-out"),
    )
    yield Claim(
        "nearer-than-real-words",
        "The sum of ideal words is nearer to the caption than the mean of its real words is.",
        # Fitted means are nearer than single vectors even to shuffled embeddings.
        (
            Rule("trained/nearer", above=0.05),
            Rule("trained/nearer", minus="shuffled/nearer", above=0.05),
        ),
        control=("shuffled", "shuffled/nearer"),
        requires=(sees,),
    )
    yield Claim(
        "as-good-as-prompts",
        "Ideal words name images of held-out pairs within five points of those pairs' prompts.",
        (
            Rule("trained/ideal/pair", above=0.3, bounds=SHARE),
            Rule("trained/ideal/pair", minus="trained/prompt/pair", above=-0.05),
        ),
        control=("pair prompts", "trained/prompt/pair"),
        requires=(sees,),
    )
    yield Claim(
        "better-than-real-words",
        "They name them better than real words do.",
        (Rule("trained/ideal/pair", minus="trained/real/pair", above=0.015),),
        control=("real words", "trained/real/pair"),
        requires=(sees,),
    )
    if not s.encoder.name:
        none, most = (f"dependence-{d:g}" for d in (0, s.dependences[-1]))
        yield Claim(
            "needs-independence",
            "Captions are decomposable if their words are independent given the image, and "
            "less so if not.",
            (
                Rule(f"{none}/r2", above=0.9, bounds=SHARE),
                Rule(f"{none}/r2", minus=f"{most}/r2", above=0.1),
            ),
            control=("dependent words", f"{most}/r2"),
            requires=tuple(Rule(f"{each}/accuracy", above=0.8) for each in (none, most)),
            extension=True,
        )


def on_zappos(value: float, source: str) -> Published:
    return Published(f"{value:.2f}", value - 0.005, value + 0.005, source, settings=None)


PUBLISHED = {
    f"{reader}/{name}": on_zappos(value, f"Table {table}, CLIP on UT Zappos")
    for reader, table, values in (
        ("trained", 6, (0.16, 0.51, 0.58)),
        ("untrained", 7, (0.10, 0.22, 0.14)),
    )
    for name, value in zip(("iw", "rw", "avg-squared"), values, strict=True)
}

READERS = ("trained", "untrained", "shuffled")


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield image_chart(s, results)
    yield prism_chart(s, results)
    yield distance_chart(results)
    yield naming_chart(results)
    if not s.encoder.name:
        yield dependence_chart(s, results)


def image_chart(s: Settings, results: Results) -> Chart:
    use = "no ideal word is fitted to their captions" if s.encoder.name else "never trained on"
    caption = f"An image of each pair, from seed {results.measured_seeds[0]}. Framed: {use}."
    chart, n, pixels = Chart("images", caption), s.world.values, s.world.pixels
    sheet, seen = results["pictures"][0].reshape(n, n, pixels, pixels, 3), results["seen"][0]
    draw_images(chart.panel("Pairs", x="colour", y="shape"), sheet, ~seen.reshape(n, n), "Held out")
    chart.legend()
    return chart


def prism_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Captions of three shapes in two colours for seed {results.measured_seeds[0]}, in their "
        "first three principal components, seen obliquely. Sums of words make a prism, whose grey "
        "edges are parallel and of one length. Each title gives the R² of its whole grid."
    )
    views = {reader.title(): reader for reader in READERS}
    if not s.encoder.name:
        views["Dependent"] = f"dependence-{s.dependences[-1]:g}"
    chart = Chart("prisms", caption, columns=len(views))
    oblique = np.array([[0.9, -0.25], [0.1, 0.9], [0.42, 0.36]])
    for heading, reader in views.items():
        panel = chart.panel(f"{heading}, {results[f'{reader}/r2'][0]:.2f}", x="", y="")
        points = results[f"{reader}/prism"][0] @ oblique
        for index, word in enumerate([*COLOURS][: PRISM[1]]):
            x, y = points[[0, 1, 2, 0], index].T
            panel.axes.plot(x, y, ("-", "--")[index], color=COLOURS[word], label=word.title())
        for shape, ends, marker in zip(SHAPES, points, "^s*", strict=False):
            panel.note(shape, *ends.T)
            panel.axes.plot(
                *ends.T, f"{marker}-", c=GREYS[1], mfc="k", mec="k", label=shape.title()
            )
        panel.axes.set(xlim=(-0.6, 0.6), ylim=(-0.6, 0.6), aspect="equal")
        panel.axes.set_axis_off()
    chart.legend(5)
    return chart


def distance_chart(results: Results) -> Chart:
    caption = (
        "(a) Mean distance from a caption's unit vector to the sum of its ideal words (IW), to "
        "the mean of its real words (RW), and to other captions (Avg). Held-out IW is fitted to "
        "other pairs. (b) R² of the ideal words, in sample and on held-out pairs."
    )
    chart = Chart("distances", caption, columns=2)
    views = {
        ("To the caption", "Distance", (0, 2)): {
            "IW": "iw",
            "IW,\nheld out": "iw-held-out",
            "RW": "rw",
            "Avg": "avg",
        },
        ("Ideal words' fit", "R²", (-inf, 1)): {"In sample": "r2", "Held out": "r2-held-out"},
    }
    for (heading, y, bounds), metrics in views.items():
        panel = chart.panel(heading, x="", y=y, bounds=bounds)
        series = {r.title(): results.columns(f"{r}/{m}" for m in metrics.values()) for r in READERS}
        panel.side_by_side([*metrics], series, controls=("Untrained", "Shuffled"))
    chart.legend()
    return chart


def naming_chart(results: Results) -> Chart:
    caption = (
        "Naming images of held-out pairs, by the best prompt for a pair, or by the best word for "
        "each concept. Ideal words are fitted to the seen pairs' captions, or averaged over all "
        "captions as in the paper. The controls use the former."
    )
    chart = Chart("naming", caption)
    panel = chart.panel("Held-out pairs", x="", y="Accuracy", bounds=SHARE)
    ways = {
        "Ideal words": "trained/ideal",
        "Ideal words, averaged": "trained/averaged",
        "Real words": "trained/real",
        "Pair prompts": "trained/prompt",
        "Untrained": "untrained/ideal",
        "Shuffled": "shuffled/ideal",
    }
    scores = "pair", *CONCEPTS
    series = {k: results.columns(f"{way}/{name}" for name in scores) for k, way in ways.items()}
    panel.side_by_side(["Both", "Shape", "Colour"], series, controls=("Untrained", "Shuffled"))
    panel.axes.set_ylim(0, 1.04)
    chart.legend(3)
    return chart


def dependence_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Each word is replaced at random in {s.text.noise:.0%} of captions, and the replacements "
        "coincide more and more. (a) The exact mutual information of the words given the image. "
        "(b) Additive R² of the captions' embeddings, of their logits with test images, and of "
        "the true log-probabilities, which a perfect model's logits would equal."
    )
    chart = Chart("dependence", caption, columns=2)

    def by_dependence(name: str) -> np.ndarray:
        return results.columns(f"dependence-{d:g}/{name}" for d in s.dependences)

    bits = by_dependence("information")[0]
    left = chart.panel("The world", x="Mistakes that coincide", y="Information (bits)", bounds=SIZE)
    left.curve(s.dependences, bits[None], "Exact", "control", marked=True)
    right = chart.panel("Decomposability", x="Information (bits)", y="R²", bounds=SHARE)
    right.curve(bits, by_dependence("r2"), "Embeddings", marked=True)
    right.curve(bits, by_dependence("logit-r2"), "Logits", marked=True)
    right.curve(bits, by_dependence("exact-r2")[:1], "Exact", "control", marked=True)
    right.axes.set_ylim(0, 1.04)
    chart.legend()
    return chart
