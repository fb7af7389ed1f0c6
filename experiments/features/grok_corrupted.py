"""A network can learn modular addition and memorise wrong labels, with other neurons for each.

Weight decay, batch normalisation or pruning then removes the memorised part.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.circles import participation
from toys.models.quadratic import QuadraticNetwork
from toys.models.sites import observe
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, SHARE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, setting
from toys.training.job import Context, Job, Trained, fit
from toys.worlds.addition import Table, split_table
from toys.worlds.randomness import generator_of

PAPER = Paper(
    "To grok or not to grok: Disentangling generalization and memorization on corrupted "
    "algorithmic datasets",
    authors=("Doshi", "Das", "He", "Gromov"),
    year=2023,
    arxiv="2310.13061",
)
DEPARTURES = (
    "The settings and the published values are from the authors' notebook, of single runs.",
    "Minibatches are drawn with replacement. Batch normalisation is evaluated by the statistics "
    "of the whole table, and not by running ones.",
    "The phase maps, over the split and the share of wrong labels, are left to sweeps.",
)


class World(Section):
    modulus: int = setting(97, "Of the sums", ge=5, le=1000)
    fraction: float = setting(0.5, "The share of all pairs that train", ge=0.1, le=0.95)
    corrupted: float = setting(0.35, "The share of their labels that are redrawn", ge=0, le=1)


class Model(Section):
    width: int = setting(500, "Neurons", ge=1, le=100_000)
    dropout: float = setting(0.0, "Before the square", ge=0, lt=1)


class Train(Section):
    steps: int = setting(500, "Of the networks with mild and full decay", ge=0, le=MAX_STEPS)
    learning_rate: float = setting(0.01, "AdamW's", gt=0)
    weight_decay: float = setting(15.0, "Decoupled, and enough to undo memorising", ge=0)
    mild_decay: float = setting(5.0, "Which undoes part of it", ge=0)


class Undecayed(Section):
    steps: int = setting(1000, "With no decay. This network is pruned", ge=0, le=MAX_STEPS)


class Excessive(Section):
    steps: int = setting(5000, "With too much decay", ge=0, le=MAX_STEPS)
    weight_decay: float = setting(20.0, "Decoupled", ge=0)


class Minibatch(Section):
    steps: int = setting(2000, "With and without batch normalisation", ge=0, le=MAX_STEPS)
    batch_size: int = setting(64, "Pairs per step", ge=2, le=MAX_BATCH)
    learning_rate: float = setting(0.005, "Adam's", gt=0)
    fraction: float = setting(0.65, "The share of all pairs that train", ge=0.1, le=0.95)
    corrupted: float = setting(0.2, "The share of their labels that are redrawn", ge=0, le=1)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()
    undecayed: Undecayed = Undecayed()
    excessive: Excessive = Excessive()
    minibatch: Minibatch = Minibatch()


PRESETS = {
    "smoke": Preset(
        {f"{part}.steps": 2 for part in ("train", "undecayed", "excessive", "minibatch")}
        | {"world.modulus": 11, "model.width": 20},
        seeds=1,
    ),
    "quick": Preset(seeds=4),
    "paper": Preset(),
}

PARTS = {"test": "Test", "right": "Train, right labels", "wrong": "Train, wrong labels"}
ORDERS = {"low": "Lowest IPR first", "high": "Highest IPR first", "random": "At random"}
PRUNED = np.arange(21) / 20


class Cell(NamedTuple):
    steps: int
    decay: float = 0.0
    minibatch: bool = False
    normed: bool = False


def cells(s: Settings) -> dict[str, Cell]:
    return {
        "undecayed": Cell(s.undecayed.steps),
        "mild": Cell(s.train.steps, s.train.mild_decay),
        "decayed": Cell(s.train.steps, s.train.weight_decay),
        "excessive": Cell(s.excessive.steps, s.excessive.weight_decay),
        "minibatch": Cell(s.minibatch.steps, minibatch=True),
        "normed": Cell(s.minibatch.steps, minibatch=True, normed=True),
    }


def accuracies(
    network: QuadraticNetwork, table: Table, kept: Array | float = 1.0
) -> dict[str, Array]:
    """`kept` masks the neurons. A label that was redrawn and came out right counts as right."""
    pairs, labels = jax.tree.map(lambda *parts: jnp.concatenate(parts), *table)
    logits = observe(network, pairs, edit={"neurons": lambda neurons: neurons * kept})[0]
    train = jnp.arange(len(pairs)) < len(table.train.pairs)
    wrong, hits = labels != pairs.sum(1) % logits.shape[1], logits.argmax(1) == labels
    parts = {"train": train, "test": ~train, "right": train & ~wrong, "wrong": wrong}
    return {name: (hits & part).sum() / jnp.maximum(part.sum(), 1) for name, part in parts.items()}


def jobs(s: Settings) -> dict[str, Job]:
    modulus = s.world.modulus

    def job(cell: Cell) -> Job:
        split, recipe = (s.minibatch, s.minibatch) if cell.minibatch else (s.world, s.train)

        def loss(network: QuadraticNetwork, context: Context) -> Array:
            (pairs, labels), (row_key, key) = context.data.train, jax.random.split(context.key)
            if cell.minibatch:
                rows = jax.random.randint(row_key, (s.minibatch.batch_size,), 0, len(pairs))
                pairs, labels = pairs[rows], labels[rows]
            output = network(pairs, dropped=s.model.dropout, key=key)
            return jnp.square(output - jax.nn.one_hot(labels, modulus)).mean()

        return fit(
            lambda c: QuadraticNetwork(modulus, s.model.width, normed=cell.normed, key=c.key),
            loss,
            optax.adamw(recipe.learning_rate, b2=0.98, weight_decay=cell.decay),
            steps=cell.steps,
            data=lambda seed: split_table(
                np.random.default_rng(seed), modulus, split.fraction, split.corrupted
            ),
            record=lambda network, context: accuracies(network, context.data),
        )

    return {name: job(cell) for name, cell in cells(s).items()}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, run in trained.items():
        found |= within(name, {part: run.history[part][-1] for part in ("train", *PARTS)})
        found |= within(f"{name}/curve", {part: run.history[part] for part in ("step", *PARTS)})
        found |= within(
            name, {f"peak-{part}": run.history[part].max() for part in ("test", "wrong")}
        )
        found[f"{name}/iprs"] = (ratios := iprs(run.model))
        found[f"{name}/ipr"] = ratios.mean()
    run, ratios = trained["undecayed"], found["undecayed/iprs"]
    found["untrained/ipr"], score = iprs(run.untrained).mean(), jax.jit(accuracies)
    keys = {"low": ratios, "high": -ratios, "random": generator_of(key).random(len(ratios))}
    for order, by in keys.items():
        ranks = np.argsort(np.argsort(by))
        rows = [score(run.model, run.data, ranks >= round(share * len(by))) for share in PRUNED]
        found |= within(f"{order}/curve", {part: [row[part] for row in rows] for part in PARTS})
        for percent in (30, 60):
            found |= within(f"{order}-{percent}", rows[percent // 5])
    found["normed/gains"] = (gains := np.abs(trained["normed"].model.gain[...]))
    centred = [x - x.mean() for x in (gains, found["normed/iprs"])]
    found["normed/correlation"] = np.dot(*centred) / (
        np.prod(np.linalg.norm(centred, axis=1)) + 1e-30
    )
    return found


def iprs(network: QuadraticNetwork) -> Float[np.ndarray, " neurons"]:
    tables = network.first, network.second, network.readout
    return np.asarray(np.mean([participation(np.asarray(each[...])) for each in tables], 0))


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    pairs, labels = trained["undecayed"].data.train
    rows = generator_of(key).integers(len(pairs), size=count)
    return {
        "pairs": pairs[rows],
        "labels": labels[rows],
        "sums": pairs[rows].sum(1) % s.world.modulus,
    }


BOUNDS = bounded(COSINE, "*/correlation") | bounded(SHARE, "*")


def claims(s: Settings) -> Iterator[Claim]:
    """Accuracy on wrong labels means nothing where there are none."""
    for claim in every_claim(s):
        split = s.minibatch if "normed/" in claim.rule else s.world
        if split.corrupted or "wrong" not in claim.rule:
            yield claim


def every_claim(s: Settings) -> Iterator[Claim]:
    def generalises(name: str) -> Rule:
        return Rule(f"{name}/test", above=0.9)

    yield Claim(
        "coexistence",
        "With no decay, the network generalises while it fits the wrong labels (test accuracy).",
        (generalises("undecayed"), memorises := Rule("undecayed/wrong", above=0.8)),
        control=("on wrong labels", "undecayed/wrong"),
    )
    yield Claim(
        "partial-inversion",
        f"With decay {s.train.mild_decay:g}, it generalises and fits only some of them.",
        (Rule("mild/wrong", above=0.1, below=0.8), generalises("mild")),
        control=("on test", "mild/test"),
    )
    yield Claim(
        "full-inversion",
        f"With decay {s.train.weight_decay:g}, it first fits them, and then unlearns them.",
        (
            Rule("decayed/wrong", below=0.1),
            Rule("decayed/peak-wrong", above=0.8),
            generalises("decayed"),
        ),
        control=("at the peak", "decayed/peak-wrong"),
    )
    yield Claim(
        "forgetting",
        f"With decay {s.excessive.weight_decay:g}, it generalises, and then forgets the test set.",
        (Rule("excessive/test", below=0.1), Rule("excessive/peak-test", above=0.9)),
        control=("at the peak", "excessive/peak-test"),
    )
    yield Claim(
        "periodic-neurons",
        "Decay makes more of the neurons periodic (mean IPR).",
        (Rule("decayed/ipr", above=0.4), Rule("decayed/ipr", minus="undecayed/ipr", above=0.1)),
        control=("no decay", "undecayed/ipr"),
    )
    yield Claim(
        "prune-memorisers",
        "Pruning the 60% least periodic neurons loses the wrong labels, and keeps test accuracy.",
        (
            generalises("low-60"),
            Rule("low-60/wrong", below=0.1),
            Rule("low-60/test", minus="random-60/test", above=0.2),
        ),
        control=("at random", "random-60/test"),
        requires=(memorises,),
    )
    yield Claim(
        "prune-generalisers",
        "Pruning the 30% most periodic ones does the opposite (accuracy on wrong labels).",
        (
            Rule("high-30/wrong", above=0.8),
            Rule("high-30/test", below=0.1),
            Rule("high-30/wrong", minus="random-30/wrong", above=0.2),
        ),
        control=("at random", "random-30/wrong"),
        requires=(generalises("undecayed"),),
    )
    yield Claim(
        "gains",
        "Batch normalisation gives periodic neurons larger gains (correlation).",
        (Rule("normed/correlation", above=0.3),),
        requires=(generalises("normed"),),
    )
    yield Claim(
        "normalising-helps",
        "It fits fewer wrong labels than the same minibatches do without it.",
        (Rule("minibatch/wrong", minus="normed/wrong", above=0.05),),
        control=("without it", "minibatch/wrong"),
        requires=(generalises("normed"),),
        extension=True,
    )


NOTEBOOK = {  # accuracy on the training set, and on the test set
    "undecayed": (0.978, 0.983),
    "mild": (0.786, 1.0),
    "decayed": (0.654, 1.0),
    "excessive": (0.009, 0.011),
    "minibatch": (0.818, 1.0),
    "normed": (0.804, 1.0),
}
BY_EYE = {
    "undecayed/ipr": 0.28,
    "decayed/ipr": 0.62,
    "low-60/wrong": 0.02,
    "low-60/test": 1,
    "high-30/wrong": 0.97,
    "high-30/test": 0.01,
}
PUBLISHED = {
    f"{name}/{part}": Published(
        f"{value:.3f}", value - 0.005, value + 0.005, "The notebook's output"
    )
    for name, values in NOTEBOOK.items()
    for part, value in zip(("train", "test"), values, strict=True)
} | {
    name: Published(f"about {value:g}", value - 0.02, value + 0.02, "The notebook's plots, by eye")
    for name, value in BY_EYE.items()
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield training_chart(s, results)
    yield neuron_chart(s, results)
    yield pruning_chart(s, results)


def parts_of(split: World | Minibatch) -> dict[str, str]:
    return {part: label for part, label in PARTS.items() if split.corrupted or part != "wrong"}


def training_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Accuracy in training, with {s.world.corrupted:.0%} of the training labels redrawn, or "
        f"{s.minibatch.corrupted:.0%} in the runs with minibatches."
    )
    chart = Chart("training", caption, columns=3, height=1.1)
    for name, cell in cells(s).items():
        heading = (
            "Batch norm"
            if cell.normed
            else "Minibatches"
            if cell.minibatch
            else f"Decay {cell.decay:g}"
        )
        panel = chart.panel(heading, x="Step", y="Accuracy", bounds=SHARE)
        for part, label in parts_of(s.minibatch if cell.minibatch else s.world).items():
            panel.curve(results[f"{name}/curve/step"][0], results[f"{name}/curve/{part}"], label)
    chart.share_rows()
    chart.legend()
    return chart


def neuron_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) Neurons by inverse participation ratio (IPR), which is 1 if all their weights are "
        f"sinusoids. (b) Each neuron's gain in batch norm, for seed {results.measured_seeds[0]}."
    )
    chart, edges = Chart("neurons", caption, columns=2), np.linspace(0, 1, 21)
    panel = chart.panel("Two kinds", x="IPR", y="Share of neurons", bounds=SHARE)
    for name in ("undecayed", "mild", "decayed"):
        counts = np.array(
            [np.histogram(row, edges)[0] / len(row) for row in results[f"{name}/iprs"]]
        )
        panel.curve(
            (edges[1:] + edges[:-1]) / 2, counts, f"Decay {cells(s)[name].decay:g}", marked=True
        )
    points = np.column_stack([results[f"normed/{each}"][0] for each in ("iprs", "gains")])
    chart.panel("Gains", x="IPR", y="Absolute gain").scatter(points, "Batch norm")
    chart.legend()
    return chart


def pruning_chart(s: Settings, results: Results) -> Chart:
    caption = "Accuracy as neurons are removed from the network with no decay, without retraining."
    chart = Chart("pruning", caption, columns=3)
    for order, heading in ORDERS.items():
        panel = chart.panel(heading, x="Share pruned", y="Accuracy", bounds=SHARE)
        for part, label in parts_of(s.world).items():
            panel.curve(PRUNED, results[f"{order}/curve/{part}"], label)
    chart.share_rows()
    chart.legend()
    return chart
