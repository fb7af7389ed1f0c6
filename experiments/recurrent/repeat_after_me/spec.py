"""The paper's citation, settings, presets and claims."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import model_validator

from toys.models.architecture import misfit
from toys.runs.claims import Claim
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric, Rule
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Distinct, Section, setting, under
from toys.runs.transformer_settings import TransformerShape, TransformerTrain

PAPER = Paper(
    "Repeat After Me: Transformers are Better than State Space Models at Copying",
    authors=("Jelassi", "Brandfonbrener", "Kakade", "Malach"),
    year=2024,
    arxiv="2402.01032",
    code="https://github.com/sjelassi/transformers_ssm_copy",
    full_names="Jelassi, Samy and Brandfonbrener, David and Kakade, Sham M. and Malach, Eran",
    venue="International Conference on Machine Learning",
)
HEADLINE = Headline("lengths")
DEPARTURES = (
    "Mamba, soft ALiBi and the pretrained models are left out. The GRU is our addition.",
    "The transformer is GPT-2's, with its attention and its MLP in turn, and not GPT-NeoX. The "
    "recurrent networks have no dropout.",
    "A row's last example is cut off where the context ends.",
    "How many examples a network needs is read from the same training, where the paper trains on "
    "longer strings for that.",
)


class World(Section):
    letters: int = setting(26, "Size of the alphabet", ge=2, le=1000)
    longest: int = setting(50, "Length of the longest training string", ge=6, le=1000)
    context: int = setting(420, "Tokens in a row of packed examples", ge=15, le=8192)
    test_strings: int = setting(1280, "Number of test strings of each length", ge=1, le=100_000)
    tested: int = setting(20, "Longest test string, as a multiple of world.longest", ge=2, le=50)

    @model_validator(mode="after")
    def _an_example_fits(self) -> Self:
        if self.context < 2 * self.longest + 3:
            raise ValueError("world.context must be at least twice world.longest, and 3 more")
        return self


class Model(TransformerShape):
    local_heads: int = setting(6, "Hard-ALiBi's heads that see only the last tokens", ge=1, le=8192)
    others: Annotated[tuple[Literal["rotary", "none"], ...], Distinct] = setting(
        ("rotary", "none"), "Position encodings to compare with Hard-ALiBi"
    )
    embedding_scale: float = setting(0.02, "Standard deviation of the first embeddings", gt=0)

    @model_validator(mode="after")
    def _the_heads_fit(self) -> Self:
        if self.local_heads >= self.heads:
            raise ValueError("model.local_heads must leave a head that sees the whole string")
        if reason := misfit(
            self.width, self.heads, "rotary" if "rotary" in self.others else "none"
        ):
            raise ValueError(reason)
        return self


class Recurrent(Section):
    layers: int = setting(4, "Number of layers of the LSTM and the GRU", ge=1, le=64)
    width: int = setting(1024, "Number of units in a layer", ge=1, le=8192)
    steps: int = setting(600_000, "Number of steps, in place of train.steps", ge=0, le=MAX_STEPS)
    batch_size: int = setting(
        64, "Rows in a step, in place of train.batch_size", ge=1, le=MAX_BATCH
    )


class Settings(Section):
    world: World = World()
    model: Model = Model(layers=12, width=1024, heads=16, mlp_width=4096)
    recurrent: Recurrent = Recurrent()
    train: TransformerTrain = TransformerTrain(
        steps=30_000,
        batch_size=64,
        learning_rate=5e-5,
        warmup=0.01,
        schedule="linear",
        weight_decay=0.1,
        clip_norm=1.0,
    )

    @model_validator(mode="after")
    def _passes_divide_the_batch(self) -> Self:
        if self.recurrent.batch_size % self.train.passes:
            raise ValueError("train.passes must divide recurrent.batch_size")
        return self


PRESETS = {
    "smoke": Preset(
        under("world", longest=6, context=16, test_strings=4, tested=2)
        | under("model", layers=1, width=8, heads=2, mlp_width=8, local_heads=1, others=())
        | under("recurrent", layers=1, width=4, steps=2, batch_size=2)
        | under("train", steps=2, batch_size=2, warmup=0.5),
        seeds=1,
    ),
    "quick": Preset(
        under("world", longest=8, context=48, test_strings=256, tested=8)
        | under("model", layers=2, width=64, heads=4, mlp_width=64, embedding_scale=0.5)
        | under("model", local_heads=3)
        | under("recurrent", layers=1, width=96, steps=7000, batch_size=16)
        | under("train", steps=2000, batch_size=16, learning_rate=0.01, muon_rate=0.02)
    ),
    "paper": Preset(),
}

LABELS = {
    "hard-alibi": "Hard-ALiBi",
    "rotary": "RoPE",
    "none": "No positions",
    "lstm": "LSTM",
    "gru": "GRU",
}
CELLS = ("lstm", "gru")
DUPLICATED = range(9)  # how many letters are repeated inside a string, as far as it has room
IDEAL = (2, 3, 4, 5)  # the n of the ideal copiers


def networks(s: Settings) -> list[str]:
    return ["hard-alibi", *s.model.others, *CELLS]


def test_lengths(s: Settings) -> list[int]:
    multiples = (0.5, 1, 1.25, 1.5, 2, 3, 4, 6, 8, 12, 16, s.world.tested)
    return sorted({round(x * s.world.longest) for x in multiples if x <= s.world.tested})


def duplicates(s: Settings) -> list[int]:
    return [size for size in DUPLICATED if size < s.world.longest]


# Fractions of strings copied with no error: of the longest training length, and of twice that.
seen = Metric("seen", "Strings copied", FRACTION)
doubled = Metric("doubled", "Strings copied", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    def learned(*names: str) -> list[Rule]:
        return [each > 0.9 for each in seen.over(names)]

    ours = doubled.of("hard-alibi")
    yield Claim(
        "copies-longer",
        "A transformer with local heads copies strings twice as long as any that it saw, and an "
        "LSTM and a GRU do not.",
        [ours > 0.5, *(ours - each > 0.4 for each in doubled.over(CELLS))],
        control="LSTM",
        requires=learned("hard-alibi", *CELLS),
        kind="headline",
    )
    if "rotary" in s.model.others:
        yield Claim(
            "positions-matter",
            "With rotary positions, a transformer copies fewer of those longer strings.",
            [ours - doubled.of("rotary") > 0.2],
            control="RoPE",
            requires=learned("hard-alibi", "rotary"),
        )
    letter, run = Metric("", "Strings copied", FRACTION).over("hard-alibi", ["letter", "run"])
    yield Claim(
        "looks-up-ngrams",
        "The transformer copies by looking up n-grams: a repeated letter does little harm, and a "
        "long repeated run does much.",
        [letter - run > 0.3, ours - letter < 0.2],
        control="a repeated run",
        requires=[*learned("hard-alibi"), ours > 0.5],
    )
    needed = Metric("log2-examples", "log₂ examples")
    yield Claim(
        "learns-sooner",
        "The LSTM needs over twice as many examples as the transformer to copy the training "
        "lengths (log₂ of the ratio).",
        [needed.of("lstm") - needed.of("hard-alibi") > 1],
        control="transformer",
        requires=learned("hard-alibi", "lstm"),
    )
