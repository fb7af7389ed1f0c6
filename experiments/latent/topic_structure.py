"""Predicting masked words puts topics into a transformer's embeddings, values and attention.

Each model is one head, with some of its matrices frozen.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.batching import batches, total
from toys.models.bags import BagAttention
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, Several, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.worlds.randomness import generator_of
from toys.worlds.topics import Topics

PAPER = Paper(
    "How Do Transformers Learn Topic Structure: Towards a Mechanistic Understanding",
    authors=("Li", "Li", "Risteski"),
    year=2023,
    arxiv="2303.04245",
)
DEPARTURES = (
    "Batches are drawn with replacement, and masked afresh.",
    "The only bias is the output's, and the decoder is tied to the embedding.",
    "The authors' released example is the model that learns its values. The others follow their "
    "code's switches, and summaries of the paper.",
)


class World(Section):
    topics: int = setting(10, "Each has its own words", ge=2, le=64)
    words: int = setting(10, "Of each topic", ge=2, le=64)
    concentration: float = setting(0.1, "Of a document's Dirichlet over topics", ge=1e-3)
    shortest: int = setting(100, "Words in a document", ge=2)
    longest: int = setting(150, "Words in a document", ge=2, le=10_000)
    documents: int = setting(10_000, "In the training set", ge=1, le=1_000_000)
    test_documents: int = setting(10_000, "To measure attention", ge=1, le=1_000_000)
    selected: float = setting(0.15, "The share of words to be predicted", gt=0, lt=1)
    kept: float = setting(0.1, "The share of those that stay visible", ge=0, le=1)
    replaced: float = setting(0.1, "The share of those that become a random word", ge=0, le=1)

    @model_validator(mode="after")
    def _the_parts_agree(self) -> Self:
        if self.shortest > self.longest:
            raise ValueError("world.shortest must be at most world.longest")
        if self.kept + self.replaced > 1:
            raise ValueError("world.kept and world.replaced must add up to at most 1")
        if max(self.documents, self.test_documents) * self.longest > 2 * 10**8:
            raise ValueError("a set of documents may hold up to 200 million words")
        return self


class Train(Section):
    steps: int = setting(5000, "Optimiser steps; 0 leaves it untrained", ge=0, le=MAX_STEPS)
    batch_size: int = setting(40, "Documents per step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(0.01, "Adam's", gt=0)
    scale: float = setting(0.02, "Of the initial weights", guessed=True, gt=0)


class Stages(Section):
    scales: Several[Annotated[float, Field(gt=0)]] = setting(
        (0.0001, 0.002, 0.02), "Initial scales at which to time the stages", guessed=True
    )
    sgd_rate: float = setting(10.0, "Beside Adam's", guessed=True, gt=0)


class Settings(Section):
    world: World = World()
    train: Train = Train()
    stages: Stages = Stages()


PRESETS = {
    "smoke": Preset(
        under("world", topics=2, words=3, shortest=8, longest=12, documents=16, test_documents=8)
        | {"train.steps": 4, "stages.scales": (0.02,)},
        seeds=1,
    ),
    "quick": Preset(
        {"train.steps": 3000, "world.test_documents": 2000, "stages.scales": (0.0001, 0.02)},
        seeds=4,
    ),
    "paper": Preset(),
}

HEAD = ("value", "key", "query")
PAIRS = {"same-word": "Same word", "same-topic": "Same topic", "other-topic": "Other topic"}
PICTURED = {
    "value": "Values",
    "embedding": "Embeddings",
    "attention": "Attention scores",
    "value-no-topics": "Values, no topics",
}
OPTIMISERS = {"adam": "Adam", "sgd": "SGD"}


class Cell(NamedTuple):
    learned: tuple[str, ...]
    scale: float
    topical: bool = True
    squared: bool = False
    sgd: bool = False


def staged(optimiser: str, scale: float) -> str:
    return f"{optimiser}-{scale:g}".replace("+", "")


def cells(s: Settings) -> dict[str, Cell]:
    found = {"squared": Cell(("value",), s.train.scale, squared=True)}
    for name in ("value", "embedding"):
        found[name] = Cell((name,), s.train.scale)
        found[f"{name}-no-topics"] = Cell((name,), s.train.scale, topical=False)
    found[staged("adam", s.train.scale)] = Cell(HEAD, s.train.scale)
    found["attention-no-topics"] = Cell(HEAD, s.train.scale, topical=False)
    for scale in s.stages.scales:
        found |= {staged(name, scale): Cell(HEAD, scale, sgd=name == "sgd") for name in OPTIMISERS}
    return found


def world_of(s: World, topical: bool = True) -> Topics:
    lengths = s.shortest, s.longest
    world = Topics(s.topics, s.words, s.concentration, lengths, s.selected, s.kept, s.replaced)
    return world if topical else replace(world, concentration=None)


def jobs(s: Settings) -> dict[str, Job]:
    @lru_cache(2)
    def documents(topical: bool, seed: int) -> np.ndarray:
        return world_of(s.world, topical).documents(np.random.default_rng(seed), s.world.documents)

    def job(cell: Cell) -> Job:
        world = world_of(s.world, cell.topical)

        def loss(model: BagAttention, context: Context) -> Array:
            row_key, key = jax.random.split(context.key)
            rows = jax.random.randint(row_key, (s.train.batch_size,), 0, len(context.data))
            counts, queries, targets = world.masked(key, context.data[rows])
            out = model(counts, queries)
            if cell.squared:
                errors = jnp.square(out).sum(-1, keepdims=True) - 2 * out + 1
            else:
                errors = -jax.nn.log_softmax(out)
            return (targets * errors).sum() / jnp.maximum(targets.sum(), 1)

        return fit(
            lambda c: BagAttention(world.vocabulary, cell.learned, scale=cell.scale, key=c.key),
            loss,
            optax.sgd(s.stages.sgd_rate) if cell.sgd else optax.adam(s.train.learning_rate),
            steps=s.train.steps,
            data=lambda seed: documents(cell.topical, seed),
            record=lambda model, _: {n: jnp.linalg.norm(w[...]) for n, w in model.weights.items()},
        )

    return {name: job(cell) for name, cell in cells(s).items()}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    random, world = generator_of(key), world_of(s.world)
    words = np.s_[: world.pad, : world.pad]
    topic = np.arange(world.pad) // world.words
    found: dict[str, Any] = {"limit": world.limiting_gap}
    matrices = {name: run.model.votes() for name, run in trained.items()}
    matrices["least-squares"] = least_squares(world, trained["squared"].data, key)
    for name, matrix in matrices.items():
        found |= within(name, blocks(np.asarray(matrix)[words], topic, random))
        if name in PICTURED:
            found[f"{name}/matrix"] = np.asarray(matrix, np.float16)[words]
    head = trained[staged("adam", s.train.scale)]
    heads = {"attention": head.model, "untrained": head.untrained}
    for name, model in (
        heads | {"attention-no-topics": trained["attention-no-topics"].model}
    ).items():
        source = world_of(s.world, name != "attention-no-topics")
        test = source.documents(random, s.world.test_documents)
        own = attention_by_pair(source, np.asarray(model.scores(), float), test)
        found |= within(name, own | {"preference": own["same-topic"] - own["other-topic"]})
    found["attention/matrix"] = np.asarray(head.model.scores())[words]
    for name in (name for name, cell in cells(s).items() if cell.learned == HEAD):
        history = trained[name].history
        found |= within(name, {part: history[part] for part in ("step", *HEAD)} | stages(history))
    return found


def blocks(matrix: np.ndarray, topic: np.ndarray, random: np.random.Generator) -> dict[str, Any]:
    """A constant added to one word's votes changes no softmax, so each row is centred first."""
    matrix, others = matrix - matrix.mean(1, keepdims=True), ~np.eye(len(topic), dtype=bool)

    def gap(labels: np.ndarray, counted: Any = others) -> float:
        same = labels[:, None] == labels
        return float(matrix[same & counted].mean() - matrix[~same].mean())

    spread = matrix[topic[:, None] != topic].std() + 1e-30
    return {
        "gap": gap(topic),
        "whole-gap": gap(topic, True),
        "contrast": gap(topic) / spread,
        "shuffled": gap(random.permutation(topic)) / spread,
    }


def least_squares(world: Topics, documents: np.ndarray, key: PRNGKeyArray) -> np.ndarray:
    """The best map from word frequencies to masked words, over the same training documents."""

    @jax.jit
    def moments(batch: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, index = batch
        counts, _, targets = world.masked(jax.random.fold_in(key, index[0]), rows)
        x, y = counts / counts.sum(1, keepdims=True), targets.sum(1)
        return x.T @ (x * y.sum(1, keepdims=True)), x.T @ y

    xx, xy = total(moments, batches((documents, np.arange(len(documents))), 500))
    return np.asarray(np.linalg.lstsq(xx, xy, rcond=1e-6)[0])


def attention_by_pair(
    world: Topics, scores: Float[np.ndarray, "queries keys"], documents: np.ndarray
) -> dict[str, float]:
    """Mean attention from a word to another position, where uniform attention gives 1."""
    counts = np.array([np.bincount(each, minlength=world.vocabulary) for each in documents], float)
    counts[:, world.pad] = 0
    weights = np.exp(scores - scores.max(1, keepdims=True))
    asking = counts * counts.sum(1, keepdims=True) / np.maximum(counts @ weights.T, 1e-300)
    received = weights * (asking.T @ counts - np.diag(asking.sum(0)))
    pairs = counts.T @ counts - np.diag(counts.sum(0))
    query, key = np.indices((world.pad, world.pad))
    kinds = (query != key).astype(int) + (query // world.words != key // world.words)
    received, pairs = (np.bincount(kinds.ravel(), x[query, key].ravel()) for x in (received, pairs))
    return dict(zip(PAIRS, received / np.maximum(pairs, 1), strict=True))


def stages(history: Mapping[str, np.ndarray]) -> dict[str, float]:
    """The share of the run by which each norm has made half of its growth."""

    def halfway(norms: np.ndarray) -> float:
        step = history["step"][np.argmax(norms >= (norms[0] + norms[-1]) / 2)]
        return float(step / max(history["step"][-1], 1))

    return {
        "value-time": halfway(history["value"]),
        "attention-time": min(halfway(history["key"]), halfway(history["query"])),
        "attention-growth": float(history["key"][-1] / history["key"][0]),
    }


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    world = world_of(s.world)
    documents = world.documents(generator_of(key), count)
    return {"documents": documents, **world.masked(key, jnp.asarray(documents))._asdict()}


BOUNDS = bounded(ANY, "*/contrast", "*/preference", "*/gap", "limit") | bounded(SIZE, "*-time")


def claims(s: Settings) -> Iterator[Claim]:
    for name, where in {"value": "value matrix", "embedding": "embeddings' inner products"}.items():
        ours, control = f"{name}/contrast", f"{name}-no-topics/contrast"
        yield Claim(
            f"{name}-blocks",
            f"Topics form blocks in the {where} (gap, in standard deviations).",
            (
                Rule(ours, above=2),
                *(Rule(ours, minus=c, above=2) for c in (control, f"{name}/shuffled")),
            ),
            control=("no topics", control),
        )
    yield Claim(
        "closed-form",
        "With squared error, the gap is that of least squares, and near the closed form.",
        (
            Rule("squared/whole-gap", above=0),
            Rule("squared/whole-gap", minus="least-squares/whole-gap", above=-0.005, below=0.005),
            Rule("squared/whole-gap", minus="limit", above=-0.01, below=0.01),
        ),
        control=("closed form", "limit"),
    )
    yield Claim(
        "same-topic-attention",
        "A word attends more to other words of its topic than to those of other topics.",
        (
            Rule("attention/preference", above=0.1),
            Rule("attention/preference", minus="attention-no-topics/preference", above=0.1),
        ),
        control=("no topics", "attention-no-topics/preference"),
    )
    for optimiser, label in OPTIMISERS.items():
        for scale in sorted(s.stages.scales):
            name = staged(optimiser, scale)
            yield Claim(
                f"stages-{name}",
                f"With {label} from scale {scale:g}, values grow before keys and queries do.",
                (Rule(f"{name}/attention-time", minus=f"{name}/value-time", above=0.05),),
                control=("values' time", f"{name}/value-time"),
                requires=(
                    Rule(f"{name}/attention-growth", above=2),
                    Rule(f"{name}/contrast", above=2),
                ),
            )


PUBLISHED = {
    "value/gap": Published(
        "0 to 1.7", 0, 1.7, "The released heatmap's blocks, by eye", settings=None
    )
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield matrix_chart(results)
    yield gap_chart(results)
    yield stage_chart(s, results)


def matrix_chart(results: Results) -> Chart:
    caption = (
        f"Seed {results.measured_seeds[0]}'s matrices, with words in order of topic. Rows are "
        "centred, and each matrix is divided by the size that 98% of its entries stay under."
    )
    chart = Chart("matrices", caption, columns=4)
    for name, heading in PICTURED.items():
        matrix = results[f"{name}/matrix"][0].astype(float)
        matrix -= matrix.mean(1, keepdims=True)
        panel = chart.panel(heading, x="", y="")
        image = panel.heatmap((matrix / np.quantile(abs(matrix), 0.98)).round(2), (-1, 1), "equal")
        panel.axes.set(xticks=[], yticks=[])
    chart.colour_bar(image, "")
    return chart


def gap_chart(results: Results) -> Chart:
    caption = (
        "(a) Same-topic less other entries, leaving out the diagonal, over the others' spread. "
        "(b) That gap under squared error, with the diagonal. (c) Attention between two positions "
        "of a test document, where uniform attention gives 1."
    )
    chart, kinds = Chart("topics", caption, columns=3), ("value", "embedding")
    panel = chart.panel("Blocks", x="", y="Gap (s.d.)")
    ends = {"Trained": "/contrast", "No topics": "-no-topics/contrast", "Shuffled": "/shuffled"}
    series = {label: results.columns(kind + end for kind in kinds) for label, end in ends.items()}
    panel.side_by_side(kinds, series, controls=("No topics", "Shuffled"))
    panel = chart.panel("Closed form", x="", y="Gap")
    gaps = results.columns(["squared/whole-gap", "least-squares/whole-gap"])
    panel.points(["Adam", "Least\nsquares"], gaps, "Trained")
    panel.level(results["limit"], "Long documents")
    panel = chart.panel("Attention", x="", y="Relative weight", bounds=(0, inf))
    heads = {"Trained": "attention", "No topics": "attention-no-topics"}
    series = {k: results.columns(f"{name}/{pair}" for pair in PAIRS) for k, name in heads.items()}
    panel.side_by_side([p.replace(" ", "\n") for p in PAIRS.values()], series, ["No topics"])
    chart.legend()
    return chart


def stage_chart(s: Settings, results: Results) -> Chart:
    caption = "The Frobenius norm of each matrix, for each optimiser and initial scale."
    chart = Chart("stages", caption, columns=max(2, len(s.stages.scales)), height=1.1)
    for optimiser, label in OPTIMISERS.items():
        for scale in sorted(s.stages.scales):
            name = staged(optimiser, scale)
            panel = chart.panel(f"{label}, scale {scale:g}", x="Step", y="Norm", bounds=(0, inf))
            for part in HEAD:
                panel.curve(results[f"{name}/step"][0], results[f"{name}/{part}"], part.title())
    chart.legend()
    return chart
