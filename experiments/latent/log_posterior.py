"""A next-token model's features are linear in the logarithm of the posterior over latent states.

The paper's simulation only probes for the latents. It is rerun here beside its Bayes ceiling, and
a second world, with noisy bits and many tokens, tests the claim itself and the paper's dictionary.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from math import comb, inf
from typing import Annotated, Any

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field
from scipy.special import entr, log_softmax

from toys.analysis.logistic import fit_logistic
from toys.analysis.sparsity import matched_correlation
from toys.models.layers import NormedMLP
from toys.models.sites import observe
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, R2, SHARE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, Several, Train, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import expected_cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.coded_latents import HiddenBit, NoisyBits, Table, random_code
from toys.worlds.concepts import bayesian_network
from toys.worlds.randomness import generator_of
from toys_experiments.latent._structured_dictionary import dictionary_job

PAPER = Paper(
    "I Predict Therefore I Am: Is Next Token Prediction Enough to Learn Human-Interpretable "
    "Concepts from Data?",
    authors=("Liu", "Gong", "Cai", "Gao", "Zhang", "Huang", "Gong", "van den Hengel", "Shi"),
    year=2025,
    arxiv="2503.08980",
)
DEPARTURES = (
    "On random graphs, bits are added until the Bayes ceiling is reached. The paper says only that "
    "there are enough.",
    "Probes are scored exactly, over every input. Published accuracies are taken to be per latent.",
    "The world of noisy bits is ours. Its models are given whole distributions of tokens.",
    "The authors' dictionaries are of Pythia, scored against probes. Ours are of a toy model, "
    "scored against the exact posterior, with latents in units of the features' spread. The "
    "weight of their penalty stays fixed as its power falls.",
)


class World(Section):
    observed: Several[Annotated[int, Field(ge=2, le=24)]] = setting(
        tuple(range(4, 11)), "Bits of a chain of three latents"
    )
    latents: Several[Annotated[int, Field(ge=2, le=10)]] = setting(
        (4, 5, 6, 7, 8), "In each random graph"
    )
    edges: Several[Annotated[int, Field(ge=0, le=45)]] = setting(
        (1, 2, 3), "Its expected edges, per latent"
    )
    ceiling: float = setting(
        0.95, "The accuracy that its bits must allow", guessed=True, gt=0.5, lt=1
    )
    lowest: float = setting(0.2, "Conditional probabilities start here", gt=0, le=0.5)


class Noisy(Section):
    size: int = setting(10, "Observed bits", guessed=True, ge=6, le=14)
    tokens: int = setting(32, "To be predicted", guessed=True, ge=2, le=1024)
    noises: Several[Annotated[float, Field(gt=0, lt=0.5)]] = setting(
        (0.01, 0.05, 0.2), "Chances of a flip", guessed=True
    )
    sharpness: Several[Annotated[float, Field(gt=0, le=30)]] = setting(
        (0.5, 2.0, 8.0), "Scales of tokens' logits", guessed=True
    )


class Model(Section):
    width: int = setting(256, "Of the embedding and of each layer", ge=2, le=8192)
    layers: int = setting(3, "With batch normalisation", ge=1, le=64)


class Training(Train):
    steps: int = setting(
        5000, "Optimiser steps; 0 leaves it untrained", guessed=True, ge=0, le=MAX_STEPS
    )
    batch_size: int = setting(256, "Examples per step", guessed=True, ge=2, le=MAX_BATCH)
    learning_rate: float = setting(1e-4, "AdamW's peak rate", gt=0)


class Dictionaries(Section):
    latents: int = setting(64, "Of the structured one", guessed=True, ge=8, le=4096)
    steps: int = setting(20_000, "Of Adam", ge=0, le=MAX_STEPS)
    batch_size: int = setting(1024, "Features per step", guessed=True, ge=1, le=MAX_BATCH)
    learning_rate: float = setting(1e-4, "Adam's", gt=0)
    penalty: float = setting(0.1, "On the sparse code, beside the unexplained variance", gt=0)
    low_rank_weight: float = setting(0.1, "Of the nuclear norm, within that penalty", gt=0)


class Settings(Section):
    world: World = World()
    noisy: Noisy = Noisy()
    model: Model = Model()
    train: Training = Training()
    dictionary: Dictionaries = Dictionaries()


PRESETS = {
    "smoke": Preset(
        under("world", observed=(4,), latents=(4,), edges=(1,))
        | under("noisy", size=6, noises=(0.05,), sharpness=(2.0,))
        | under("model", width=8, layers=1)
        | under("train", steps=2, batch_size=8)
        | under("dictionary", latents=8, steps=2, batch_size=8),
        seeds=1,
    ),
    "quick": Preset(
        under("world", observed=(4, 6, 8, 10), latents=(4, 6, 8), edges=(1, 3))
        | under("noisy", sharpness=(0.5, 8.0))
        | under("train", steps=1000, batch_size=128, learning_rate=0.002, schedule="cosine")
        | under("dictionary", steps=2000, batch_size=128, learning_rate=0.002)
    ),
    "paper": Preset(seeds=5),
}

CHAIN, PROBED = 3, 4096
REGRESSORS = {"log-posterior": "Log-posterior", "posterior": "Posterior", "bits": "Raw bits"}
DICTIONARIES = {
    "structured": "Structured",
    "annealed": "p-annealing",
    "top-k": "Top-k",
    "batch-top-k": "Batch top-k",
}


def noisy_name(noise: float, sharpness: float) -> str:
    return f"noise-{noise:g}-sharpness-{sharpness:g}"


def studied(s: Noisy) -> str:
    """The cell of the dictionaries: the middle noise, and the sharpest tokens."""
    return noisy_name(sorted(s.noises)[len(s.noises) // 2], max(s.sharpness))


def worlds(s: Settings) -> dict[str, Callable[[int], HiddenBit | NoisyBits]]:
    """By seed. A seed's chains share one prior and one code."""
    w = s.world

    def chain(size: int, seed: int) -> HiddenBit:
        random = np.random.default_rng(seed)
        prior = bayesian_network(random, CHAIN, None, w.lowest)
        return HiddenBit(prior, random_code(random, CHAIN, 24)[:, :size])

    def graph(latents: int, edges: int, seed: int) -> HiddenBit:
        random = np.random.default_rng([seed, latents, edges])
        prior = bayesian_network(random, latents, edges * latents / comb(latents, 2), w.lowest)
        code = random_code(random, latents, most_bits(latents))
        growing = [HiddenBit(prior, code[:, :size]) for size in range(2, code.shape[1] + 1)]
        return next((each for each in growing if each.limits()["bits"] >= w.ceiling), growing[-1])

    def noisy(noise: float, sharpness: float, seed: int) -> NoisyBits:
        logits = np.random.default_rng([seed, 1]).normal(size=(2**CHAIN, s.noisy.tokens))
        return NoisyBits(*chain(s.noisy.size, seed), noise, sharpness * logits)

    return {
        **{f"chain-{size}": partial(chain, size) for size in sorted(w.observed)},
        **{f"graph-{m}-{e}": partial(graph, m, e) for m, e in product(w.latents, w.edges)},
        **{noisy_name(*c): partial(noisy, *c) for c in product(s.noisy.noises, s.noisy.sharpness)},
    }


def most_bits(latents: int) -> int:
    return 2 * latents + 8


def padded(name: str, world: HiddenBit | NoisyBits) -> Table:
    """A graph's number of bits varies with the seed, so its table is filled up with zeros."""
    table = world.table()
    if name.startswith("graph"):
        size = most_bits(len(world.prior).bit_length() - 1)
        rows, columns = (
            (0, len(world.prior) * size - len(table.inputs)),
            (0, 2 * size - table.inputs.shape[1]),
        )
        table = Table(
            np.pad(table.inputs, (rows, columns)),
            np.pad(table.chances, rows),
            np.pad(table.targets, (rows, (0, 0))),
        )
    return Table(*(each.astype(np.float32) for each in table))


@jax.jit
def read(model: NormedMLP, table: Table) -> tuple[Array, Array]:
    logits, sites = observe(model, table.inputs, table.chances, read="features")
    return sites["features"], logits


def jobs(s: Settings) -> dict[str, Job]:
    def init(context: Context) -> NormedMLP:
        inputs, outputs = (x.shape[1] for x in (context.data.inputs, context.data.targets))
        return NormedMLP(inputs, s.model.width, s.model.layers, outputs, key=context.key)

    def loss(model: NormedMLP, context: Context) -> Array:
        inputs, chances, targets = context.data
        rows = jax.random.choice(context.key, len(inputs), (s.train.batch_size,), p=chances)
        return expected_cross_entropy(model(inputs[rows]), targets[rows])

    def data(name: str, seed: int) -> Table:
        return padded(name, worlds(s)[name](seed))

    found = {
        name: fit(init, loss, adamw(s.train), steps=s.train.steps, data=partial(data, name))
        for name in worlds(s)
    }
    found["features"] = Job(
        init=lambda c: (read(c.parents["model"], c.data)[0], c.data.chances),
        data=partial(data, studied(s.noisy)),
        parents={"model": studied(s.noisy)},
    )
    kinds: Any = DICTIONARIES
    return found | {kind: dictionary_job(s.dictionary, kind, "features") for kind in kinds}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    random = generator_of(key)
    for name, make in worlds(s).items():
        world, run = make(trained[name].seed), trained[name]
        own = (
            probe(world, run, random)
            if isinstance(world, HiddenBit)
            else regress(world, run, random)
        )
        found |= within(name, own)
        if name == studied(s.noisy) and isinstance(world, NoisyBits):
            found |= score_dictionaries(world, trained, random)
    for family in ("chain", "graph", "noise"):
        names = [name for name in worlds(s) if name.startswith(family)]
        for metric in [m.partition("/")[2] for m in found if m.startswith(f"{names[0]}/")]:
            found[f"{family}/{metric}"] = np.mean([found[f"{name}/{metric}"] for name in names])
    return found


def excess_loss(table: Table, logits: Array, floor: float) -> float:
    log_chances = log_softmax(np.asarray(logits, float)[: len(table.inputs)], 1)
    return float(-table.chances @ (table.targets * log_chances).sum(1) - floor)


def probe(world: HiddenBit, run: Trained, random: np.random.Generator) -> dict[str, Any]:
    table, limits, latents = world.table(), world.limits(), world.latents.astype(bool)
    rows = random.choice(len(latents), PROBED, p=table.chances)
    found = within("ceiling", limits) | {"observed": world.code.shape[1]}
    for name, model in {"untrained": run.untrained, "trained": run.model}.items():
        features, logits = jax.device_get(read(model, run.data))
        right = (
            fit_logistic(features[rows], latents[rows])(features[: len(latents)]) > 0.5
        ) == latents
        found |= within(
            name, {"bits": table.chances @ right.mean(1), "states": table.chances @ right.all(1)}
        )
    return found | {"excess-loss": excess_loss(table, logits, limits["loss"])}


def regress(world: NoisyBits, run: Trained, random: np.random.Generator) -> dict[str, Any]:
    """Held out are half of the contexts with a flip. The noiseless ones would all fit exactly."""
    table, posterior = world.table(), world.log_posterior()
    held_out = (world.flips.min(1) > 0) & (random.permutation(len(posterior)) % 2 == 0)
    features, logits = read(run.model, run.data)

    def centred(x: Any) -> np.ndarray:
        return np.asarray(x - np.mean(x, 1, keepdims=True), float)

    def spread(x: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ np.square(x - weights @ x / weights.sum()).sum(1))

    def r2(
        x: np.ndarray, y: Float[np.ndarray, "contexts width"], fitted: Any, scored: Any
    ) -> float:
        x, roots = (
            np.column_stack([x, np.ones(len(x))]),
            np.sqrt(table.chances * fitted)[:, None],
        )
        misses, weights = y - x @ np.linalg.lstsq(roots * x, roots * y)[0], table.chances * scored
        return 1 - float(weights @ np.square(misses).sum(1)) / spread(y, weights)

    regressors = dict(zip(REGRESSORS, (posterior, np.exp(posterior), table.inputs), strict=True))
    targets = {
        "features": np.asarray(features, float),
        "untrained": np.asarray(read(run.untrained, run.data)[0], float),
        "logits": centred(logits),
        "exact": centred(np.log(table.targets)),
    }
    found = {
        f"{t}/{r}": r2(x, y, ~held_out, held_out)
        for (t, y), (r, x) in product(targets.items(), regressors.items())
    }
    return found | {
        "everywhere": r2(posterior, targets["features"], True, True),
        "exact/advantage": found["exact/log-posterior"] - found["exact/posterior"],
        "remainder": spread(centred(world.identity()[1]), table.chances)
        / spread(targets["exact"], table.chances),
        "excess-loss": excess_loss(table, logits, table.chances @ entr(table.targets).sum(1)),
    }


def score_dictionaries(
    world: NoisyBits, trained: Mapping[str, Trained], random: np.random.Generator
) -> dict[str, Any]:
    """On one large batch of contexts, since batch top-k needs a batch."""
    rows = random.choice(len(world.flips), 4 * PROBED, p=world.table().chances)
    x, posterior = trained["features"].model[0][rows], np.exp(world.log_posterior())[rows]
    models = {kind: trained[kind].model for kind in DICTIONARIES}
    found: dict[str, Any] = {}
    for name, model in (models | {"untrained": trained["structured"].untrained}).items():
        code, even = np.asarray(model.encode(x), float), np.full(len(x), 1 / len(x))
        own = {"correlation": matched_correlation(np.exp(code - code.max(0)), posterior, even)}
        own["active"] = (code > 0).sum(1).mean()
        own["explained"] = 1 - np.square(model(x) - x).mean() / x.var(0).mean()
        found |= within(f"dictionary/{name}", own)
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """The world of the first job."""
    name, make = next(iter(worlds(s).items()))
    world: Any = make(trained[name].seed)
    inputs, chances, targets = world.table()
    rows = generator_of(key).choice(len(inputs), count, p=chances)
    return {
        "inputs": inputs[rows],
        "targets": targets[rows].argmax(1),
        "latents": world.latents[rows],
    }


BOUNDS = (
    bounded(SHARE, "*/trained/bits", "*/untrained/bits", "*/ceiling/bits", "*/correlation")
    | bounded(R2, "*/log-posterior", "*/explained", "*/everywhere")
    | bounded(ANY, "*/advantage")
)


def claims(s: Settings) -> Iterator[Claim]:
    few, many = (f"chain-{pick(s.world.observed)}" for pick in (min, max))
    yield Claim(
        "chain",
        f"A probe reads a chain's latents from {max(s.world.observed)} bits, and worse from fewer.",
        (
            Rule(f"{many}/trained/bits", above=0.9, bounds=SHARE),
            *[Rule(f"{many}/trained/bits", minus=f"{few}/trained/bits", above=0.05)]
            * (few != many),
        ),
        control=("untrained", f"{many}/untrained/bits"),
    )
    yield Claim(
        "graphs",
        "A probe reads the latents of random graphs of every size.",
        tuple(
            Rule(f"{name}/trained/bits", above=0.9, bounds=SHARE)
            for name in (
                "graph",
                *(f"graph-{m}-{e}" for m, e in product(s.world.latents, s.world.edges)),
            )
        ),
        control=("ceiling", "graph/ceiling/bits"),
    )
    for family, which in {"chain": "chains", "graph": "graphs"}.items():
        yield Claim(
            f"{family}-needs-training",
            f"In the {which}, a probe reads the latents better than in an untrained network.",
            (Rule(f"{family}/trained/bits", minus=f"{family}/untrained/bits", above=0.02),),
            control=("untrained", f"{family}/untrained/bits"),
            extension=True,
        )
    learns = (Rule("noise/excess-loss", below=0.05),)
    yield Claim(
        "log-linear",
        "Features are linear in the log-posterior (held-out R²).",
        (
            Rule("noise/features/log-posterior", above=0.9, bounds=(-inf, 1)),
            Rule("noise/features/log-posterior", minus="noise/untrained/log-posterior", above=0.05),
        ),
        control=("untrained", "noise/untrained/log-posterior"),
        requires=learns,
        extension=True,
    )
    cell = studied(s.noisy)
    yield Claim(
        "log-is-best",
        "With sharp tokens, logits follow the log-posterior better than the posterior or the bits.",
        tuple(
            Rule(f"{cell}/logits/log-posterior", minus=f"{cell}/logits/{other}", above=0.02)
            for other in ("posterior", "bits")
        ),
        control=("for the exact predictor", f"{cell}/exact/advantage"),
        requires=learns,
        extension=True,
    )
    if len(s.noisy.noises) > 1:
        clean, unclean = (
            f"{noisy_name(pick(s.noisy.noises), max(s.noisy.sharpness))}/features/log-posterior"
            for pick in (min, max)
        )
        yield Claim(
            "tightens",
            "The features' fit is tighter where the bits are less noisy (held-out R²).",
            (Rule(clean, minus=unclean, above=0.05),),
            control=("noisiest", unclean),
            requires=learns,
            extension=True,
        )
    ours, *others = (f"dictionary/{kind}/correlation" for kind in (*DICTIONARIES, "untrained"))
    yield Claim(
        "structured",
        "A dictionary with a low-rank part recovers the states better than matched ones without.",
        tuple(Rule(ours, minus=other, above=0.02) for other in others),
        control=("p-annealing", others[0]),
        requires=tuple(Rule(f"dictionary/{kind}/explained", above=0.8) for kind in DICTIONARIES),
    )


def by_eye(low: float, high: float) -> Published:
    text = f"about {low:.2f}" if low == high else f"{low} to {high}"
    return Published(text, low - 0.01, high + 0.01, "Fig. 2, by eye")


PUBLISHED = {
    **{
        f"chain-{size}/trained/bits": by_eye(value, value)
        for size, value in enumerate((0.8, 0.85, 0.87, 0.92, 0.94, 0.94, 0.98), 4)
    },
    "graph/trained/bits": by_eye(0.93, 0.96),
    **{
        f"dictionary/{kind}/correlation": Published(f"{r}", r, r, "Table 2, Pythia", settings=None)
        for kind, r in zip(DICTIONARIES, (0.674, 0.638, 0.365, 0.331), strict=True)
    },
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield probe_chart(s, results)
    yield regression_chart(s, results)
    yield dictionary_chart(results)
    yield loss_chart(s, results)


def probe_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Linear probes for (a, b) each latent and (c, d) all at once, in a chain of three and in "
        "random graphs. A graph is named by its latents, and its expected edges for each. "
        "Published bars are no intervals: in (a) they are our error in reading the paper's figure, "
        "and in (b) the range of all its graphs."
    )
    chart, sizes = Chart("probes", caption, columns=2, height=1.2), sorted(s.world.observed)
    graphs = {
        f"{m}, {e}": f"graph-{m}-{e}" for m, e in sorted(product(s.world.latents, s.world.edges))
    }
    for metric, y in {"bits": "Accuracy per latent", "states": "Accuracy per state"}.items():
        families = (
            ("Chain", "Observed bits", {k: f"chain-{k}" for k in sizes}),
            ("Graphs", "Graph", graphs),
        )
        for heading, x, cells in families:
            panel = chart.panel(heading, x=x, y=y, bounds=SHARE)
            for reader, shift in {"trained": -0.24, "untrained": -0.08, "ceiling": 0.08}.items():
                samples = results.columns(f"{cell}/{reader}/{metric}" for cell in cells.values())
                role: Any = "ours" if reader == "trained" else "control"
                panel.points([*cells], samples, reader.title(), role, shift=shift)
            named = (cell if heading == "Chain" else "graph" for cell in cells.values())
            panel.published(
                [*cells], results.published(f"{n}/trained/{metric}" for n in named), shift=0.24
            )
    chart.share_rows()
    chart.legend()
    return chart


def regression_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Held-out R² of a regression on each description of the context, for the model's features, "
        "its logits, and the exact log-probabilities. κ is the scale of the tokens' true logits."
    )
    chart, noises = Chart("regressions", caption, columns=3, height=1.1), sorted(s.noisy.noises)
    for sharpness, target in product(sorted(s.noisy.sharpness), ("features", "logits", "exact")):
        panel = chart.panel(
            f"{target.title()}, κ = {sharpness:g}", x="Chance of a flip", y="R²", bounds=(-inf, 1)
        )
        cells = [noisy_name(noise, sharpness) for noise in noises]
        for (name, label), shift in zip(REGRESSORS.items(), (-0.2, 0, 0.2), strict=True):
            panel.points(
                noises, results.columns(f"{c}/{target}/{name}" for c in cells), label, shift=shift
            )
        if target == "features":
            samples = results.columns(f"{cell}/untrained/log-posterior" for cell in cells)
            panel.points(noises, samples, "Untrained, on the log-posterior", "control", shift=-0.35)
    chart.share_rows()
    chart.legend()
    return chart


def loss_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) Loss above the exact floor, as a mean over each family's worlds. (b) The variance of "
        "the term that the paper's theorem drops, over that of the exact logits."
    )
    chart, families = Chart("floors", caption, columns=2), ("chain", "graph", "noise")
    losses, noises = results.columns(f"{f}/excess-loss" for f in families), sorted(s.noisy.noises)
    panel = chart.panel("Excess loss", x="", y="Nats", bounds=(0, inf))
    panel.bars(["Chains", "Graphs", "Noisy bits"], losses, "Trained")
    panel = chart.panel("Dropped term", x="Chance of a flip", y="Share", bounds=(0, inf))
    for sharpness in sorted(s.noisy.sharpness):
        shares = results.columns(f"{noisy_name(noise, sharpness)}/remainder" for noise in noises)
        panel.curve(noises, shares, f"κ = {sharpness:g}", marked=True)
    chart.legend()
    return chart


def dictionary_chart(results: Results) -> Chart:
    caption = (
        "(a) The correlation of each state's posterior with the exponential of its matched latent. "
        "(b) Active latents. (c) Explained variance."
    )
    chart = Chart("dictionaries", caption, columns=3)
    for metric, heading, y in (
        ("correlation", "Recovery", "Correlation"),
        ("active", "Sparsity", "Latents"),
        ("explained", "Fit", "Share"),
    ):
        panel = chart.panel(heading, x="", y=y, bounds=(0, inf if metric == "active" else 1))
        samples = results.columns(f"dictionary/{kind}/{metric}" for kind in DICTIONARIES)
        panel.points([*DICTIONARIES.values()], samples, "Trained")
        if metric == "correlation":
            panel.level(results["dictionary/untrained/correlation"], "Untrained")
    chart.legend()
    return chart
