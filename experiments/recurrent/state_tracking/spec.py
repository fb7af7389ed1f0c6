"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric
from toys.runs.settings import Distinct, Section, Train, setting, under

PAPER = Paper(
    "Revisiting Bi-Linear State Transitions in Recurrent Neural Networks",
    authors=("Ebrahimi", "Memisevic"),
    year=2025,
    arxiv="2505.21749",
    full_names="Ebrahimi, M. Reza and Memisevic, Roland",
    venue="Advances in Neural Information Processing Systems",
)
HEADLINE = Headline("hierarchy")
DEPARTURES = (
    "Only the paper's abstract and opening were read. Its settings and numbers are second-hand.",
    "Each token has its own matrix, where the paper's is linear in an embedding of the token.",
    "There are no markers around a sequence, and the state is scored after every prefix from the "
    "second symbol on. The paper scores one length in each sequence.",
    "The state is rescaled to unit length in training too.",
    "There is one learning rate, where the paper takes the best of three. Mamba, the transformer "
    "and the factored and rotation matrices are left out.",
    "The GRU and the automaton of permutations are our additions.",
)


class World(Section):
    states: int = setting(5, "Number of states and of symbols, except in parity", ge=3, le=64)
    longest: int = setting(10, "Length of the training sequences", ge=2, le=1000)
    test_length: int = setting(500, "Length of the test sequences", ge=2, le=10_000)
    test_sequences: int = setting(1000, "Number of test sequences", ge=1, le=100_000)

    @model_validator(mode="after")
    def _tests_are_longer(self) -> Self:
        if self.test_length < self.longest:
            raise ValueError("world.test_length must be at least world.longest")
        return self


class Model(Section):
    width: int = setting(256, "Size of the state", ge=2, le=1024, multiple_of=2)
    blocks: Annotated[tuple[Annotated[int, Field(ge=3, le=1024)], ...], Distinct] = setting(
        (8,), "Sizes of block to train, besides 1, 2 and the whole width"
    )
    scale: float = setting(0.01, "Standard deviation of the matrices at the start", gt=0)

    @model_validator(mode="after")
    def _blocks_divide_the_width(self) -> Self:
        if any(self.width % block for block in self.blocks):
            raise ValueError("each of model.blocks must divide model.width")
        return self


class Pretrain(Train):
    smoothing: float = setting(0.0, "Label smoothing", guessed=True, ge=0, lt=1)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Pretrain = Pretrain(steps=100_000, batch_size=64, learning_rate=1e-3)


PRESETS = {
    "smoke": Preset(
        under("world", states=3, longest=4, test_length=8, test_sequences=64)
        | under("model", width=12, blocks=())
        | under("train", steps=2, batch_size=4),
        seeds=1,
    ),
    "quick": Preset(
        under("world", test_sequences=400)
        | under("model", width=32)
        | under("train", steps=5000, batch_size=32, learning_rate=0.003, schedule="cosine")
        | under("train", smoothing=0.2, weight_decay=1.0),
    ),
    "paper": Preset(),
}

TASKS = {
    "parity": "Parity",
    "addition": "Modular addition",
    "machine": "Random automaton",
    "permutations": "Permutations",
}


def models(s: Settings) -> dict[str, tuple[str, int | None]]:
    """Each network's label, and its size of block if it is bilinear."""
    blocks = {f"block-{b}": (f"Blocks of {b}", b) for b in (2, *sorted(s.model.blocks))}
    bilinear = {"diagonal": ("Diagonal", 1), **blocks, "full": ("Full", s.model.width)}
    return {**bilinear, "lstm": ("LSTM", None), "gru": ("GRU", None)}


# A key is the task, the network, and then one of these.
long = Metric("long", "Accuracy", FRACTION)  # at the test length
short = Metric("short", "Accuracy", FRACTION)  # at the training length


def claims(s: Settings) -> Iterator[Claim]:
    length = s.world.test_length
    tracks = long.of("machine/full"), long.of("addition/block-2"), long.of("parity/diagonal")
    cannot = long.of("machine/block-2"), long.of("addition/diagonal")
    yield Claim(
        "hierarchy",
        f"Trained to length {s.world.longest}, a bilinear RNN tracks states at length {length}: "
        "any automaton with full matrices, modular addition with blocks of two, and only parity "
        "with a diagonal.",
        [
            *(each > 0.9 for each in tracks),
            tracks[0] - cannot[0] > 0.2,
            tracks[1] - cannot[1] > 0.2,
        ],
        control=("blocks of two", cannot[0]),
        kind="headline",
    )
    yield Claim(
        "full-adds",
        f"With full matrices it also tracks modular addition and parity at length {length}.",
        [each > 0.9 for each in long.over(["addition", "parity"], "full")],
        control=("diagonal", long.of("addition/diagonal")),
    )
    yield Claim(
        "lstm-tracks",
        f"An LSTM also tracks modular addition and a small random automaton at length {length}.",
        [each > 0.9 for each in long.over(["addition", "machine"], "lstm")],
        control=("GRU", long.of("addition/gru")),
    )
    ours, recent = long.of("permutations/full"), Metric("permutations/recent", bounds=FRACTION)
    yield Claim(
        "tracks-without-forgetting",
        "Full matrices also track an automaton of permutations, whose last symbols do not tell its "
        "state. Blocks of two do not.",
        [ours > 0.9, ours - recent > 0.3, ours - long.of("permutations/block-2") > 0.2],
        control=(f"the last {s.world.longest} symbols", recent),
        kind="extension",
    )


# The paper puts chance at zero. These are its values for five states, put back on our scale.
PUBLISHED = {
    long.of(name): Published.printed(value, "The table at length 500", second_hand=True)
    for name, value in {
        "machine/full": "1.00",
        "addition/full": "1.00",
        "addition/block-2": "1.00",
        "parity/diagonal": "1.00",
        "machine/block-2": "0.20",
        "addition/diagonal": "0.20",
        "machine/lstm": "1.00",
        "addition/lstm": "0.98",
    }.items()
}
