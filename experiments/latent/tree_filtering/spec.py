"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, SIZE, Metric
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Formerly, Section, setting, under
from toys.runs.transformer_settings import TransformerSize, TransformerTrain

PAPER = Paper(
    "How transformers learn structured data: insights from hierarchical filtering",
    authors=("Garnier-Brun", "Mézard", "Moscato", "Saglietti"),
    year=2024,
    arxiv="2408.15138",
    code="https://github.com/emanuele-moscato/tree-language-paper-submission",
    full_names="Garnier-Brun, Jerome and Mézard, Marc and Moscato, Emanuele and Saglietti, Luca",
    venue="International Conference on Machine Learning",
    venue_year=2025,
)
HEADLINE = Headline("accuracy")
DEPARTURES = (
    "Sequences are new in every batch, where the authors train on a fixed set. Their test "
    "sequences may occur in it, and with `world.held_out` ours never do.",
    "The transformer normalises before each block, and has GELU and learned positions. Theirs "
    "normalises after, and has ReLU and sinusoids.",
    "Masked pretraining for the root task is not reproduced.",
)


class World(Section):
    depth: int = setting(4, "Depth of the tree", ge=2, le=6)
    symbols: int = setting(4, "Size of the alphabet", ge=2, le=16)
    grammar: int | None = setting(None, "Seed of a random grammar; none is the authors'", ge=0)
    test_size: int = setting(10_000, "Number of test sequences of each level", ge=64, le=100_000)
    held_out: Annotated[bool, Formerly(False)] = setting(
        False, "Whether a tenth of all inputs is kept out of training, to test on those alone"
    )

    @model_validator(mode="after")
    def _the_grammar_exists(self) -> Self:
        if self.grammar is None and self.symbols != 4:
            raise ValueError("the authors' grammar has 4 symbols, so give world.grammar a seed")
        if self.held_out and self.symbols**2**self.depth < 256:
            raise ValueError("so small a tree has too few sequences for world.held_out")
        return self


class Model(TransformerSize):
    layers: int = setting(4, "Number of blocks", ge=1, le=64)
    width: int = setting(128, "Width of the residual stream", ge=2, le=8192)
    heads: int = setting(1, "Number of attention heads in a block", ge=1)
    dropout: float = setting(0.1, "Dropout rate on embeddings, attention and blocks", ge=0, lt=1)


class Train(TransformerTrain):
    steps: int = setting(16_384_000, "Number of steps on the masked task", ge=0, le=MAX_STEPS)
    root_steps: int = setting(819_200, "Number of steps on the root task", ge=0, le=MAX_STEPS)
    batch_size: int = setting(32, "Number of sequences in a step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(1e-4, "Peak learning rate of AdamW", gt=0)
    labels: Literal["sampled", "expected"] = setting(
        "sampled", "Expected ones are the exact posterior: the same loss, with less noise"
    )


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()


PRESETS = {
    "smoke": Preset(
        under("world", depth=2, test_size=64, held_out=True)
        | under("model", layers=1, width=8, mlp_width=8, dropout=0.0)
        | under("train", steps=2, root_steps=2, batch_size=4),
        seeds=1,
    ),
    "quick": Preset(
        under("world", depth=3, test_size=4096, held_out=True)
        | under("model", layers=3, width=32, heads=4, mlp_width=64, dropout=0.0)
        | under("train", steps=8000, root_steps=2000, batch_size=128, learning_rate=0.003)
        | under("train", muon_rate=0.01, warmup=0.02, schedule="linear"),
    ),
    "paper": Preset(seeds=4),
}

TASKS = {"root": "Root", "masked": "Masked leaf"}
DISTINCT_NATS = 0.1  # two levels' predictors that are nearer than this count as one stage

# A key starts with a task and the level trained on, or with the task alone for its worst level.
accuracy = Metric("accuracy", "Accuracy", FRACTION)
exact_accuracy = Metric("exact-accuracy", "Accuracy", FRACTION)
kl = Metric("kl", "KL (nats)", SIZE)


def claims(s: Settings) -> Iterator[Claim]:
    levels = range(s.world.depth + 1)
    ours = kl.over(["masked-0", "root-0"])
    untrained = Metric("untrained-kl", bounds=SIZE).over(["masked-0", "root-0"])
    yield Claim(
        "matches-bp",
        "A transformer trained on sequences from a tree predicts a masked leaf, and the root, as "
        "exact belief propagation does.",
        [
            *(each < 0.03 for each in ours),
            *(a - b > 0.1 for a, b in zip(untrained, ours, strict=True)),
        ],
        control=("untrained", untrained[0]),
        kind="headline",
    )
    yield Claim(
        "root-of-the-full-tree",
        "On the full tree, the network names the root.",
        [accuracy.of("root-0") > 0.99],
        control=("exact", exact_accuracy.of("root-0")),
    )
    for task, what in {"root": "the root", "masked": "a masked leaf"}.items():
        jobs = [f"{task}-{level}" for level in levels]
        to_next, to_own = Metric("next-kl", bounds=SIZE), Metric("kl")
        nearer = [to_next.of(job) - to_own.of(job) > 0.005 for job in jobs[:-1]]
        accurate = [accuracy.of(job) - exact_accuracy.of(job) > -0.02 for job in jobs]
        yield Claim(
            f"{task}-is-optimal",
            f"At every filtering level, the network predicts {what} as belief propagation does "
            "(largest KL).",
            [kl.of(task) < 0.03, *nearer, *accurate],
            control=("untrained", Metric(f"{task}/untrained-kl", bounds=SIZE)),
        )
        yield Claim(
            f"{task}-transfers",
            f"On other levels' data, the network names {what} as often as belief propagation for "
            "its own level does (largest gap).",
            [Metric(f"{task}/transfer-gap", bounds=FRACTION) < 0.05],
        )
        dips = Metric("", bounds=SIZE).over(jobs[0], "dip", levels[1:-1])
        times = Metric("").over(jobs[0], "nearest", levels)
        yield Claim(
            f"{task}-in-stages",
            f"Learning {what}, the network takes in longer correlations in turn (fewest doublings "
            "of the step between its nearest approaches to two levels' predictors).",
            [Metric(f"{jobs[0]}/stage-lead") > 0.2],
            requires=[kl.of(jobs[0]) < 0.1],
            revised="the paper claims only the order, and some levels' predictors barely differ",
        )
        yield Claim(
            f"{task}-beats-a-fade",
            f"Learning {what}, the network comes nearer to each level's predictor than any blend "
            "of guessing and the final answer does (ratio of KLs).",
            [
                *(dip < 0.8 for dip in dips),
                *(late - early > 0.2 for late, early in pairwise(times)),
            ],
            kind="extension",
        )
    pairs = [
        Metric(f"edge-{s.world.depth - k}").over([f"masked-{k}", f"masked-{k + 1}"])
        for k in levels[1:-1]
    ]
    yield Claim(
        "attention-blocks",
        "Attention fills blocks of the size that the level correlates, unlike at the next level.",
        [*(own > 0.1 for own, _ in pairs), *(own - following > 0.1 for own, following in pairs)],
        control="the next level",
    )


PUBLISHED = {accuracy.of("root-0"): Published("1.00", 0.995, 1, "Readers' notes", second_hand=True)}
