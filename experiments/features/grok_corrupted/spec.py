"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import COSINE, FRACTION, Metric, Rule
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, setting

PAPER = Paper(
    "To grok or not to grok: Disentangling generalization and memorization on corrupted "
    "algorithmic datasets",
    authors=("Doshi", "Das", "He", "Gromov"),
    year=2023,
    arxiv="2310.13061",
    code="https://github.com/d-doshi/Grokking",
    full_names="Doshi, Darshil and Das, Aritra and He, Tianyu and Gromov, Andrey",
    venue="International Conference on Learning Representations",
    venue_year=2024,
)
HEADLINE = Headline("training")
DEPARTURES = (
    "The settings and the published values are from the authors' notebook, of single runs.",
    "Minibatches are drawn with replacement. Batch normalisation is evaluated by the statistics "
    "of the whole table, and not by running ones.",
    "The phase maps, over the split and the fraction of wrong labels, are left to sweeps.",
)


class World(Section):
    modulus: int = setting(97, "Modulus of the sums", ge=5, le=1000)
    fraction: float = setting(0.5, "Fraction of all pairs that are trained on", ge=0.1, le=0.95)
    corrupted: float = setting(0.35, "Fraction of their labels that are redrawn", ge=0, le=1)


class Model(Section):
    width: int = setting(500, "Number of neurons", ge=1, le=100_000)
    dropout: float = setting(0.0, "Dropout rate before the square", ge=0, lt=1)


class Train(Section):
    steps: int = setting(500, "Number of steps with mild and with full decay", ge=0, le=MAX_STEPS)
    learning_rate: float = setting(0.01, "AdamW's learning rate", gt=0)
    weight_decay: float = setting(15.0, "Weight decay that is enough to undo memorising", ge=0)
    mild_decay: float = setting(5.0, "Weight decay that undoes part of it", ge=0)


class Undecayed(Section):
    steps: int = setting(
        1000, "Steps of the pruned network, which has no decay", ge=0, le=MAX_STEPS
    )


class Excessive(Section):
    steps: int = setting(5000, "Number of steps with too much decay", ge=0, le=MAX_STEPS)
    weight_decay: float = setting(20.0, "Weight decay that is too strong", ge=0)


class Minibatch(Section):
    steps: int = setting(2000, "Number of steps, with and without batch norm", ge=0, le=MAX_STEPS)
    batch_size: int = setting(64, "Number of pairs in a step", ge=2, le=MAX_BATCH)
    learning_rate: float = setting(0.005, "Adam's learning rate", gt=0)
    fraction: float = setting(0.65, "Fraction of all pairs that are trained on", ge=0.1, le=0.95)
    corrupted: float = setting(0.2, "Fraction of their labels that are redrawn", ge=0, le=1)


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
    "quick": Preset(),
    "paper": Preset(),
}

PARTS = {"test": "Test", "right": "Train, right labels", "wrong": "Train, wrong labels"}
PRUNED = np.arange(21) / 20


class Condition(NamedTuple):
    steps: int
    decay: float = 0.0
    minibatch: bool = False
    normed: bool = False


def conditions(s: Settings) -> dict[str, Condition]:
    return {
        "undecayed": Condition(s.undecayed.steps),
        "mild": Condition(s.train.steps, s.train.mild_decay),
        "decayed": Condition(s.train.steps, s.train.weight_decay),
        "excessive": Condition(s.excessive.steps, s.excessive.weight_decay),
        "minibatch": Condition(s.minibatch.steps, minibatch=True),
        "normed": Condition(s.minibatch.steps, minibatch=True, normed=True),
    }


# A key starts with a condition, or with a pruning: "low-60" lacks the 60% of lowest IPR.
test = Metric("test", "Accuracy", FRACTION)
wrong = Metric("wrong", "Accuracy", FRACTION)  # on the training labels that are wrong
ipr = Metric("ipr", bounds=FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    """Those that apply: accuracy on wrong labels means nothing where there are none."""
    for claim in every_claim(s):
        split = s.minibatch if "normed/" in claim.rule else s.world
        if split.corrupted or "wrong" not in claim.rule:
            yield claim


def every_claim(s: Settings) -> Iterator[Claim]:
    def generalises(name: str) -> Rule:
        return test.of(name) > 0.9

    memorises = wrong.of("undecayed") > 0.8
    yield Claim(
        "coexistence",
        "With no weight decay, a network memorises corrupted labels of modular addition and still "
        "generalises.",
        [generalises("undecayed"), memorises],
        control=("on wrong labels", wrong.of("undecayed")),
        kind="headline",
    )
    yield Claim(
        "partial-inversion",
        f"With decay {s.train.mild_decay:g}, it generalises and fits only some wrong labels.",
        [wrong.of("mild").between(0.1, 0.8), generalises("mild")],
        control=("on test", test.of("mild")),
    )
    peak = Metric("decayed/peak-wrong", bounds=FRACTION)
    yield Claim(
        "full-inversion",
        f"With decay {s.train.weight_decay:g}, it fits the wrong labels, and then unlearns them.",
        [wrong.of("decayed") < 0.1, peak > 0.8, generalises("decayed")],
        control=("at the peak", peak),
    )
    peak = Metric("excessive/peak-test", bounds=FRACTION)
    yield Claim(
        "forgetting",
        f"With decay {s.excessive.weight_decay:g}, it generalises, and then forgets the test set.",
        [test.of("excessive") < 0.1, peak > 0.9],
        control=("at the peak", peak),
    )
    yield Claim(
        "periodic-neurons",
        "Decay makes more of the neurons periodic (mean IPR).",
        [ipr.of("decayed") > 0.4, ipr.of("decayed") - ipr.of("undecayed") > 0.1],
        control="no decay",
    )
    pruned, at_random = test.over(["low-60", "random-60"])
    yield Claim(
        "prune-memorisers",
        "Pruning the 60% least periodic neurons loses the wrong labels, and keeps test accuracy.",
        [pruned > 0.9, wrong.of("low-60") < 0.1, pruned - at_random > 0.2],
        control="at random",
        requires=[memorises],
    )
    pruned, at_random = wrong.over(["high-30", "random-30"])
    yield Claim(
        "prune-generalisers",
        "Pruning the 30% most periodic neurons keeps the wrong labels, and loses test accuracy.",
        [pruned > 0.8, test.of("high-30") < 0.1, pruned - at_random > 0],
        control="at random",
        requires=[generalises("undecayed")],
        revised="the paper claims no margin over random pruning",
    )
    yield Claim(
        "prune-generalisers-margin",
        "Pruning the most periodic neurons keeps 20 points more of the wrong labels than pruning "
        "at random does.",
        [pruned - at_random > 0.2],
        control="at random",
        requires=[generalises("undecayed")],
        kind="extension",
    )
    yield Claim(
        "gains",
        "Batch normalisation gives periodic neurons larger gains (correlation).",
        [Metric("normed/correlation", bounds=COSINE) > 0.3],
        requires=[generalises("normed")],
    )
    yield Claim(
        "normalising-helps",
        "With batch normalisation, the network fits fewer wrong labels than without it.",
        [wrong.of("minibatch") - wrong.of("normed") > 0.05],
        control=("without it", wrong.of("minibatch")),
        requires=[generalises("normed")],
        kind="extension",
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
    ipr.of("undecayed"): 0.28,
    ipr.of("decayed"): 0.62,
    wrong.of("low-60"): 0.02,
    test.of("low-60"): 1,
    wrong.of("high-30"): 0.97,
    test.of("high-30"): 0.01,
}
PUBLISHED = {
    metric.of(name): Published(f"{x:.3f}", x - 0.005, x + 0.005, "The notebook's output")
    for name, row in NOTEBOOK.items()
    for metric, x in zip((Metric("train", bounds=FRACTION), test), row, strict=True)
} | {key: Published.about(x, 0.02, "The notebook's plots, by eye") for key, x in BY_EYE.items()}
