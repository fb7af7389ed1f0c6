"""Once an unembedding is whitened, concepts are orthogonal directions and categories are vectors.

The papers study large language models. By default ours is two lookup tables, trained on a known
taxonomy. Whatever is held out is a whole meaning, since synonyms learn the same vector.
"""

from collections.abc import Iterator, Mapping
from itertools import permutations
from math import inf
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import model_validator
from scipy.special import entr
from sklearn.metrics import roc_auc_score

from toys.analysis import unembeddings as geometry
from toys.analysis.factors import across
from toys.analysis.spectra import unit
from toys.errors import InputError
from toys.models.pretrained import Pretrained
from toys.models.tables import LookupTables
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, COSINE, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_STEPS, Section, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import expected_cross_entropy
from toys.worlds.randomness import generator_of
from toys.worlds.taxonomies import UNKNOWN, Taxonomy
from toys_experiments.latent._words import CATEGORIES, PAIRS

PAPER = Paper(
    "The Linear Representation Hypothesis and the Geometry of Large Language Models",
    authors=("Park", "Choe", "Veitch"),
    year=2023,
    arxiv="2311.03658",
    analogue=True,
)
DEPARTURES = (
    "Categories and hierarchy are from Park, Choe, Jiang and Veitch (2024), arXiv 2406.01506.",
    "The authors study LLaMA and Gemma, with word pairs and WordNet. The taxonomy is our toy, and "
    "a real model gets our own, model-written, word lists.",
    "A real model's seeds vary only the splits and controls. It is given no contexts, so its "
    "directions are not tried as probes.",
    "Verdicts on hierarchy estimate a parent and its child from different tokens.",
)


class World(Section):
    branching: int = setting(3, "Children of each node of the two-level tree", ge=2, le=6)
    attributes: int = setting(3, "Binary concepts", ge=3, le=5)
    synonyms: int = setting(8, "Tokens of each meaning", ge=2, le=16)
    smoothing: float = setting(0.01, "The share of a target spread over all tokens", gt=0, lt=1)


class Model(Section):
    width: int = setting(32, "Of both tables", ge=2, le=1024)
    scale: float = setting(0.1, "Of their initial entries", guessed=True, gt=0)


class Train(Section):
    steps: int = setting(2000, "Of Adam, on every context", guessed=True, ge=0, le=MAX_STEPS)
    learning_rate: float = setting(0.01, "Adam's", gt=0)


class Language(Section):
    name: str = setting("", "A Hugging Face language model, or its folder, in place of ours")


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()
    language: Language = Language()

    def unused(self) -> Mapping[str, str]:
        idle = ("world.", "model.", "train.") if self.language.name else ()
        return dict.fromkeys(idle, "beside language.name")

    @model_validator(mode="after")
    def _the_planted_code_fits(self) -> Self:
        if self.model.width < (least := self.world.branching**2 + self.world.attributes - 1):
            raise ValueError(f"model.width must be at least {least}, to hold every concept")
        return self


PRESETS = {
    "smoke": Preset(
        under("world", branching=2, synonyms=2) | {"train.steps": 2, "model.width": 8}, seeds=1
    ),
    "quick": Preset(),
    "gpt2": Preset({"language.name": "openai-community/gpt2"}),
    "paper": Preset(seeds=10),
}

READERS = ["trained", "untrained", "shuffled"]
METRICS = {"causal": "Causal", "euclidean": "Euclidean", "random": "Random metric"}
SPLITS = {"all": "All tokens", "split": "70% splits", "disjoint": "Disjoint"}
FEWEST_WORDS, STRENGTHS, RANDOM_PAIRS = 8, 9, 2000


class Lexicon(NamedTuple):
    """Token ids. Tokens of one meaning are always held out together."""

    pairs: list[Int[np.ndarray, "pairs 2"]]
    families: list[list[Int[np.ndarray, " members"]]]  # each parent's children
    meanings: Int[np.ndarray, " tokens"]


def world_of(s: World, correlated: bool = False) -> Taxonomy:
    return Taxonomy(s.branching, s.attributes, s.synonyms, s.smoothing, correlated)


def toy_lexicon(world: Taxonomy) -> Lexicon:
    b, leaves = world.branching, [*map(np.flatnonzero, world.members[1 + world.branching :])]
    pairs = [world.pairs(attribute) for attribute in range(world.attributes)]
    return Lexicon(pairs, [leaves[i : i + b] for i in range(0, b * b, b)], world.meanings)


def english_lexicon(model: Pretrained, size: int) -> Lexicon:
    """Words that are not one token are dropped."""

    def ids(name: str, rows: Any) -> np.ndarray:
        found = np.reshape(model.single_tokens(np.ravel(rows).tolist()), (len(rows), -1))
        if len(found := found[(found >= 0).all(1)]) < FEWEST_WORDS:
            raise InputError(f"{model.name} has single tokens for only {len(found)} of {name!r}.")
        return found

    families = [
        [ids(n, words.split())[:, 0] for n, words in f.items()] for f in CATEGORIES.values()
    ]
    return Lexicon([ids(*each) for each in PAIRS.items()], families, np.arange(size))


def jobs(s: Settings) -> dict[str, Job]:
    if s.language.name:
        english_lexicon(Pretrained(s.language.name), 0)  # refused before anything is written
        return {}

    def job(world: Taxonomy) -> Job:
        sizes = len(world.contexts), len(world.tokens), s.model.width

        def loss(model: LookupTables, context: Context) -> Array:
            return expected_cross_entropy(
                model.embedding[...] @ model.unembedding[...].T, context.data
            )

        return fit(
            lambda context: LookupTables(*sizes, scale=s.model.scale, key=context.key),
            loss,
            optax.adam(s.train.learning_rate),
            steps=s.train.steps,
            data=lambda _: world.targets().astype(np.float32),
        )

    return {"tables": job(world_of(s.world)), "correlated": job(world_of(s.world, True))}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    random, world = generator_of(key), world_of(s.world)
    if s.language.name:
        rows = (model := Pretrained(s.language.name)).unembedding()
        lexicon = english_lexicon(model, len(rows))
        readers = {"trained": rows, "untrained": random.standard_normal(rows.shape, np.float32)}
    else:
        run, lexicon = trained["tables"], toy_lexicon(world)
        readers = {"trained": table_of(run.model), "untrained": table_of(run.untrained)}
        code = np.pad(code := world.indicators(), ((0, 0), (0, s.model.width - code.shape[1])))
        readers["planted"] = random.normal(code, 0.01) @ random.normal(size=(s.model.width,) * 2)
        found |= in_context(world, run.model) | correlated(s.world, trained["correlated"].model)
    readers["shuffled"] = random.permutation(readers["trained"])
    for name, rows in readers.items():
        whiten = geometry.whitener(rows)
        found |= within(name, directions(rows, whiten, lexicon, random))
        found |= within(name, categories(rows, whiten, lexicon, random))
    found["pairs"] = sum(map(len, lexicon.pairs))
    found["members"] = sum(len(child) for family in lexicon.families for child in family)
    return found | invariance(readers["trained"], lexicon, random)


def table_of(model: LookupTables) -> np.ndarray:
    return np.asarray(model.unembedding[...], float)


def differences(rows: np.ndarray, lexicon: Lexicon, into: Any = np.asarray) -> list[np.ndarray]:
    return [into(rows[pairs[:, 1]]) - into(rows[pairs[:, 0]]) for pairs in lexicon.pairs]


def directions(
    rows: np.ndarray, whiten: Any, lexicon: Lexicon, random: np.random.Generator
) -> dict[str, Any]:
    """Steering moves a pair's log-odds by the direction's inner product with their difference."""
    found: dict[str, Any] = {}
    mixing = np.abs(random.normal(size=(rows.shape[1],) * 2))
    spaces: dict[str, Any] = {
        "causal": whiten,
        "euclidean": np.asarray,
        "random": lambda x: x @ mixing.T,
    }
    anything = rows[random.integers(len(rows), size=(2, RANDOM_PAIRS))]
    for name, into in spaces.items():
        steps, unrelated = differences(rows, lexicon, into), np.subtract(*into(anything))
        groups = (lexicon.meanings[pairs[:, 0]] for pairs in lexicon.pairs)
        others = [*map(geometry.left_out_directions, steps, groups)]
        along = [(step * other).sum(1) for step, other in zip(steps, others, strict=True)]
        ahead = [np.mean(a > unrelated @ other.T) for a, other in zip(along, others, strict=True)]
        cosines, means = geometry.concept_cosines(steps), np.array([d.mean(0) for d in steps])
        moved = np.mean([abs(each.mean()) for each in along])
        own = {"cosines": cosines, "across": across(cosines), "by-concept": ahead}
        own["side-effect"] = across(np.abs(unit(means) @ means.T)) / moved
        found |= within(name, own | {"ahead": np.mean(ahead)})
    return found


def invariance(rows: np.ndarray, lexicon: Lexicon, random: np.random.Generator) -> dict[str, Any]:
    """Any invertible map of the unembedding, undone in the embedding, is the same model."""
    width = rows.shape[1]
    turn = np.linalg.qr(random.normal(size=(width, width)))[0]
    both = rows, rows @ (turn * np.exp(2 * random.normal(size=width)).clip(0.01, 100))
    causal = [geometry.concept_cosines(differences(x, lexicon, geometry.whitener(x))) for x in both]
    plain = [geometry.concept_cosines(differences(x, lexicon)) for x in both]
    changes = {"causal": np.subtract(*causal), "euclidean": np.subtract(*plain)}
    return {f"remapped/{name}": np.abs(change).max() for name, change in changes.items()}


def categories(
    rows: np.ndarray, whiten: Any, lexicon: Lexicon, random: np.random.Generator
) -> dict[str, Any]:
    def split(ids: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        meanings = random.permutation(np.unique(lexicon.meanings[ids]))
        first = np.isin(lexicon.meanings[ids], meanings[: round(share * len(meanings))])
        return ids[first], ids[~first]

    def vector(*parts: np.ndarray) -> np.ndarray:
        return geometry.category_vector(whiten(rows[np.concatenate(parts)]))

    def cosine(child: np.ndarray, parent: np.ndarray) -> float:
        return float(unit(child - parent) @ unit(parent))

    scores, cosines = [], []
    anything = random.permutation(len(rows))[:1000]
    parents = [vector(*family) for family in lexicon.families]
    for index, family in enumerate(lexicon.families):
        for ids in (np.concatenate(family), *family):
            fitted, held_out = split(ids, 0.7)
            tokens, own = (fitted, held_out, np.setdiff1d(anything, ids)), vector(fitted)
            scores.append([geometry.membership(whiten(rows[t]), own).mean() for t in tokens])
        halves = [split(child, 0.5) for child in family]
        partly, apart = (
            vector(split(np.concatenate(family), 0.7)[0]),
            vector(*(b for _, b in halves)),
        )
        for child, (half, _) in zip(family, halves, strict=True):
            whole = vector(child)
            pairs = (
                (whole, parents[index]),
                (vector(split(child, 0.7)[0]), partly),
                (vector(half), apart),
            )
            cosines.append([cosine(*pair) for pair in (*pairs, (whole, parents[index - 1]))])
    found = dict(zip(("fitted", "held-out", "outside"), np.mean(scores, 0), strict=True))
    sizes = dict(zip(SPLITS, np.abs(cosines).mean(0), strict=False))
    return (
        found
        | within("slant", sizes)
        | within(
            "hierarchy", dict(zip((*SPLITS, "other-parent"), np.mean(cosines, 0), strict=True))
        )
    )


def correlated(s: World, model: LookupTables) -> dict[str, Any]:
    rows, lexicon = table_of(model), toy_lexicon(world_of(s, True))
    cosines = geometry.concept_cosines(differences(rows, lexicon, geometry.whitener(rows)))
    return {"correlated/cosines": cosines, "correlated/tied": cosines[0, 1]}


def in_context(world: Taxonomy, model: LookupTables) -> dict[str, Any]:
    """One direction as a probe of contexts, and as a push on the context that says nothing."""
    rows, contexts, values = (
        table_of(model),
        np.asarray(model.embedding[...], float),
        world.contexts[:, 1:],
    )
    means = np.array([d.mean(0) for d in differences(rows, toy_lexicon(world))])

    def auc(direction: int, attribute: int) -> float:
        known = values[:, attribute] != UNKNOWN
        return float(roc_auc_score(values[known, attribute], contexts[known] @ means[direction]))

    def log_odds(embedded: np.ndarray) -> Float[np.ndarray, "strengths attributes"]:
        logits, on = embedded @ rows.T, world.tokens[:, 1:-1]
        chances = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(np.log(chances @ on) - np.log(chances @ (1 - on)))

    push = np.linalg.solve(np.cov(rows.T), means[0])
    neutral = contexts[np.argmax((values == UNKNOWN).all(1))]
    each, targets = range(world.attributes), world.targets()
    return {
        "probe/own": np.mean([auc(i, i) for i in each]),
        "probe/other": 0.5 + max(abs(auc(i, j) - 0.5) for i, j in permutations(each, 2)),
        "steered": log_odds(
            neutral + np.linspace(0, 4, STRENGTHS)[:, None] * push / (push @ means[0])
        ),
        "loss": expected_cross_entropy(model(jnp.arange(len(targets))), jnp.asarray(targets)),
        "floor": entr(targets).sum(1).mean(),
    }


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    world, random = world_of(s.world), generator_of(key)
    contexts = random.integers(len(world.contexts), size=count)
    tokens = (world.targets().cumsum(1)[contexts, :-1] < random.random((count, 1))).sum(1)
    return {"contexts": contexts, "tokens": tokens, "meanings": world.tokens[tokens]}


BOUNDS = (
    bounded(SHARE, "*/ahead", "*/across")
    | bounded(ANY, "*/held-out")
    | bounded(COSINE, "*/tied", "*/hierarchy/*", "*/slant/*")
    | bounded(SIZE, "remapped/*", "*/side-effect", "probe/other")
)


def claims(s: Settings) -> Iterator[Claim]:
    def beats(metric: str, by: float) -> tuple[Rule, ...]:
        controls = ("shuffled", "untrained")
        return tuple(Rule(f"trained/{metric}", minus=f"{c}/{metric}", above=by) for c in controls)

    toy = not s.language.name
    linear, general = beats("causal/ahead", 0.2), beats("held-out", 0.3)
    yield Claim(
        "directions",
        "A held-out pair lies further along its concept's direction than a random pair (AUC).",
        (Rule("trained/causal/ahead", above=0.75, bounds=SHARE), *linear),
        control=("shuffled", "shuffled/causal/ahead"),
    )
    yield Claim(
        "orthogonal",
        "Separable concepts are orthogonal under the causal inner product (mean |cos|).",
        (Rule("trained/causal/across", below=0.1, bounds=SHARE),),
        control=("tied concepts", "correlated/tied")
        if toy
        else ("shuffled", "shuffled/causal/across"),
        requires=(*linear, *[Rule("correlated/tied", above=0.2)] * toy),
    )
    yield Claim(
        "beats-euclid",
        "They are more so than under the Euclidean one.",
        (Rule("trained/euclidean/across", minus="trained/causal/across", above=0.02),),
        control=("Euclidean", "trained/euclidean/across"),
        requires=linear,
    )
    yield Claim(
        "invariant",
        "A change of basis moves Euclidean cosines, and leaves causal ones alone.",
        (Rule("remapped/causal", below=0.001), Rule("remapped/euclidean", above=0.05)),
        control=("Euclidean", "remapped/euclidean"),
    )
    if toy:
        yield Claim(
            "probes",
            "A concept's direction reads that concept in contexts, and no other (AUC).",
            (
                Rule("probe/own", above=0.95, bounds=SHARE),
                Rule("probe/other", below=0.6),
            ),
            control=("any other", "probe/other"),
            requires=(Rule("loss", minus="floor", below=0.05),),
        )
    yield Claim(
        "steers",
        "The same direction steers its concept, and moves the others by under a fifth as much.",
        (Rule("trained/causal/side-effect", below=0.2, bounds=(0, inf)),),
        control=("shuffled", "shuffled/causal/side-effect"),
        requires=linear,
    )
    yield Claim(
        "categories",
        "Held-out members of a category score over half as much as fitted ones on its vector.",
        (Rule("trained/held-out", above=0.5), *general),
        control=("shuffled", "shuffled/held-out"),
    )
    yield Claim(
        "hierarchy",
        "A child's offset is orthogonal to its parent, if fitted to other tokens (mean |cos|).",
        (
            Rule("trained/slant/disjoint", below=0.2, bounds=SHARE),
            Rule("shuffled/slant/disjoint", minus="trained/slant/disjoint", above=0.15),
        ),
        control=("shuffled", "shuffled/slant/disjoint"),
        requires=general,
    )
    yield Claim(
        "inclusion-alone",
        "Fitted to all tokens, as in the paper, even shuffled rows pass the rule of orthogonality.",
        (Rule("shuffled/slant/all", below=0.2, bounds=SHARE),),
        control=("real rows", "trained/slant/all"),
        extension=True,
    )


PUBLISHED = {
    metric: Published(f"about {value}", value - 0.05, value + 0.05, "Gemma, by eye", settings=None)
    for metric, value in {
        "trained/held-out": 0.8,
        "shuffled/held-out": 0,
        "trained/hierarchy/all": 0,
        "shuffled/hierarchy/all": 0,
        "trained/hierarchy/split": -0.05,
        "shuffled/hierarchy/split": -0.15,
        "trained/hierarchy/other-parent": -0.7,
    }.items()
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    names = [*PAIRS] if s.language.name else [f"a{i + 1}" for i in range(s.world.attributes)]
    readers = READERS if s.language.name else [*READERS, "planted"]
    yield direction_chart(s, results, names, readers)
    yield cosine_chart(s, results, names)
    yield category_chart(results, readers)


def direction_chart(s: Settings, results: Results, names: list[str], readers: list[str]) -> Chart:
    caption = (
        "(a) How often a pair lies further than a random one along the other pairs' direction. "
        "(b) How far steering one concept moves the others' log-odds, relative to its own."
    )
    toy = not s.language.name
    caption += " (c) Log-odds as the first concept is steered, from a context with no hint." * toy
    if toy:
        loss, floor = results.columns(["loss", "floor"]).mean(0)
        caption += f" The loss is {loss:.3f} nats, and its exact floor {floor:.3f}."
    chart = Chart("directions", caption, columns=2 + toy)
    panel = chart.panel("Held-out pairs", x="", y="AUC", bounds=SHARE)
    series = {reader.title(): results[f"{reader}/causal/by-concept"] for reader in readers}
    panel.side_by_side(names, series, controls=list(series)[1:])
    panel = chart.panel("Steering", x="", y="Side effect", bounds=(0, inf))
    effects = results.columns(f"trained/{metric}/side-effect" for metric in METRICS)
    panel.points([label.split()[0] for label in METRICS.values()], effects, "Trained")
    panel.axes.set_ylim(bottom=0)
    if toy:
        panel, odds = chart.panel("In context", x="Strength", y="Log-odds"), results["steered"]
        for label, curve in {
            "Steered concept": odds[..., 0],
            "Others": odds[..., 1:].mean(2),
        }.items():
            panel.curve(np.linspace(0, 4, STRENGTHS), curve, label)
    chart.legend(3)
    return chart


def cosine_chart(s: Settings, results: Results, names: list[str]) -> Chart:
    views = {label: f"trained/{metric}/cosines" for metric, label in METRICS.items()}
    caption = "Absolute cosines between concepts' directions, under each inner product."
    if not s.language.name:
        views["Causal, tied"] = "correlated/cosines"
        caption += " The last is of a world that lacks most tokens in which a1 and a2 differ."
    chart = Chart("cosines", caption, columns=len(views))
    for heading, metric in views.items():
        panel = chart.panel(heading, x="", y="")
        image = panel.heatmap(results[metric].mean(0), SHARE, "equal")
        panel.axes.set_xticks(range(len(names)), names)
        panel.axes.set_yticks(range(len(names)), names)
    chart.share_rows()
    chart.colour_bar(image, "|cos|")
    return chart


def category_chart(results: Results, readers: list[str]) -> Chart:
    caption = (
        "(a) Tokens' mean score on a category's vector, which is fitted to 70% of its members. "
        "Shuffled rows make each category a random set. (b) The cosine of a child's offset with "
        "its parent, by the tokens that they are fitted to, and with another parent."
    )
    chart = Chart("categories", caption, columns=2)
    hierarchy = {label.replace(" ", "\n"): f"hierarchy/{name}" for name, label in SPLITS.items()}
    views = {
        ("Categories", "Score"): {"Fitted": "fitted", "Held out": "held-out", "Others": "outside"},
        ("Hierarchy", "Cosine"): hierarchy | {"Other\nparent": "hierarchy/other-parent"},
    }
    for (heading, y), metrics in views.items():
        panel = chart.panel(heading, x="", y=y)
        series = {r.title(): results.columns(f"{r}/{m}" for m in metrics.values()) for r in readers}
        panel.side_by_side([*metrics], series, controls=list(series)[1:])
    chart.legend()
    return chart
