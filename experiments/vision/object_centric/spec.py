"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, R2, SIZE, Metric, Rule
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Distinct, Formerly, Section, setting, under

PAPER = Paper(
    "Provable Compositional Generalization for Object-Centric Learning",
    authors=("Wiedemer", "Brady", "Panfilov", "Juhos", "Bethge", "Brendel"),
    year=2024,
    arxiv="2310.05327",
    code="https://github.com/brendel-group/objects-compositional-generalization",
    full_names="Wiedemer, Thaddäus and Brady, Jack and Panfilov, Alexander and Juhos, Attila "
    "and Bethge, Matthias and Brendel, Wieland",
    venue="International Conference on Learning Representations",
)
HEADLINE = Headline("error-maps")
DEPARTURES = (
    "Sprites are ours, and new in every batch. The authors train on 100,000 Spriteworld images.",
    "The rate is constant until consistency starts. The optimiser then starts afresh, and its rate "
    "falls to zero over the second half, with or without consistency. The authors halve theirs "
    "every 50 epochs.",
    "The readout has three hidden ReLU layers, is trained by Adam on squared error, and keeps its "
    "training set's standardisation on novel scenes.",
    "Contrast is divided by the pixels' total weight, so that it cannot fall just because the "
    "background stops moving.",
    "No seed is discarded. Comparing each slot's image with its object is our addition, and so is "
    "the decoder that reads both slots. The authors' non-additive decoder is Slot Attention's.",
)
Variant = Literal["standard", "additive", "consistent", "deterministic"]


class World(Section):
    pixels: int = setting(64, "Side of an image, in pixels", ge=8, le=256, multiple_of=8)
    band: float = setting(
        0.125, "How far from the diagonal the training scenes reach", gt=0, le=0.3
    )
    magnify: float = setting(1.0, "Size of the sprites, relative to the paper's", ge=0.5, le=2.5)
    test_scenes: int = setting(
        5000, "Number of familiar test scenes, and of novel ones", ge=8, le=100_000
    )


class Model(Section):
    width: int = setting(256, "Width of the dense layers", ge=2, le=8192)
    slot_size: int = setting(6, "Dimensions of each of the two slots", ge=1, le=256)
    decoder: Literal["convolutional", "dense"] = setting(
        "convolutional", "The decoder's last layers"
    )
    bounded: bool = setting(False, "Whether each slot's image passes through a sigmoid")
    non_additive: Annotated[bool, Formerly(False)] = setting(
        True, "Also train a control with the consistency loss, whose decoder reads both slots"
    )


class Train(Section):
    steps: int = setting(468_750, "Number of optimiser steps", ge=0, le=MAX_STEPS)
    alone: float = setting(0.333, "Fraction of the steps before consistency starts", ge=0, le=1)
    consistency: float = setting(1.0, "Weight of consistency, beside summed squared error", gt=0)
    batch_size: int = setting(64, "Number of scenes in a step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(4e-4, "Peak learning rate of AdamW", gt=0)
    muon_rate: float | None = setting(None, "Muon's rate for dense layers; none uses AdamW", gt=0)
    warmup: float = setting(0.1, "Fraction of each phase in which the rate rises", ge=0, le=1)
    weight_decay: float = setting(0.001, "Decoupled decay of the weights, not the biases", ge=0)


class Attention(Section):
    switch = "variants"
    variants: Annotated[tuple[Variant, ...], Distinct] = setting(
        ("standard", "additive", "consistent", "deterministic"),
        "Variants of Slot Attention; each keeps the changes of those before it",
    )
    slot_size: int = setting(16, "Dimensions of each slot", ge=2, le=256)
    steps: int = setting(625_000, "Number of steps, in place of train.steps", ge=0, le=MAX_STEPS)
    batch_size: Annotated[int | None, Formerly(None)] = setting(
        None, "Number of scenes in a step; none is train.batch_size", ge=1, le=MAX_BATCH
    )
    learning_rate: Annotated[float | None, Formerly(None)] = setting(
        None, "Peak learning rate of AdamW; none is train.learning_rate", gt=0
    )
    small: Annotated[bool, Formerly(False)] = setting(
        False, "Whether to have one 3x3 convolution and dense layers, in place of 5x5 convolutions"
    )


class Analysis(Section):
    readout_scenes: int = setting(3500, "Number of scenes that train the readout", ge=8, le=100_000)
    readout_width: int = setting(256, "Width of the readout's hidden layers", ge=1, le=4096)
    readout_steps: int = setting(3000, "Number of its Adam steps", guessed=True, ge=1, le=1_000_000)
    map_steps: int = setting(100, "Number of hues along each side of an error map", ge=2, le=200)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()
    attention: Attention = Attention()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _the_side_can_be_halved(self) -> Self:
        side = self.world.pixels
        if side // (side & -side) > 3:
            raise ValueError("world.pixels must be a power of two, or three times one")
        return self


_QUICK = (
    under("world", pixels=16, magnify=2.2, test_scenes=2000)
    | under("model", width=128, decoder="dense", bounded=True)
    | under("train", steps=12_000, learning_rate=0.002, muon_rate=0.01, warmup=0.03)
    | under("analysis", readout_width=128, map_steps=32)
)
PRESETS = {
    "smoke": Preset(
        under("world", pixels=8, magnify=2.0, test_scenes=8)
        | under("model", width=32)
        | under("train", steps=4, batch_size=4, warmup=0.5)
        | under("attention", variants=(), slot_size=4, steps=4)
        | under("analysis", readout_scenes=8, readout_width=4, readout_steps=2, map_steps=2),
        seeds=1,
    ),
    "quick": Preset(_QUICK | under("attention", variants=())),
    "attention": Preset(
        _QUICK
        | under("attention", variants=("standard", "deterministic"), small=True)
        # At the autoencoders' rate, one slot takes both objects in half of the tuning seeds.
        | under("attention", slot_size=32, steps=6000, batch_size=16, learning_rate=2e-4),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}

# Each model's first phase, and whether it then has the consistency loss.
MODELS = {
    "plain": ("autoencoder", False),
    "consistent": ("autoencoder", True),
    "non-additive": ("joint-decoder", True),
    "attention-standard": ("softmax-masks", False),
    "attention-additive": ("sigmoid-masks", False),
    "attention-consistent": ("sigmoid-masks", True),
    "attention-deterministic": ("fixed-noise", True),
}
SEPARATED = 0.8  # the R² of slots' images against their objects', from which a seed is counted
MAP_SCENES = 4  # averaged in each cell of an error map
RECORDED, RECORDED_NOVEL = 8, 64  # familiar and novel scenes that are followed through training


def model_names(s: Settings) -> list[str]:
    chosen = ["plain", "consistent", *(f"attention-{name}" for name in s.attention.variants)]
    chosen += ["non-additive"] * s.model.non_additive
    return [name for name in MODELS if name in chosen]


# A key is the model, then "familiar" or "novel" scenes, and then one of these.
reconstruction = Metric("whole", "R²", R2)
identified = Metric("identifiability", "Score", R2)
separation = Metric("separation", "R²", R2)


def claims(s: Settings) -> Iterator[Claim]:
    def fits(*names: str) -> list[Rule]:
        return [each > 0.9 for each in reconstruction.over(names, "familiar")]

    yield Claim(
        "separates",
        "Reconstruction alone gives each object of a familiar scene its own slot (R² of images).",
        [separation.of("plain/familiar") > SEPARATED, identified.of("plain/familiar") > 0.9],
        control=("untrained", separation.of("untrained/familiar")),
        requires=fits("plain"),
    )
    decoder = Metric("plain/novel/decoder-only", bounds=R2)
    yield Claim(
        "decoder-generalises",
        "Given the right slots, the additive decoder draws novel scenes; the encoder fails it.",
        [decoder > 0.9, decoder - reconstruction.of("plain/novel") > 0.1],
        control="with its encoder",
        requires=fits("plain"),
    )
    ours, without = reconstruction.over(["consistent", "plain"], "novel")
    yield Claim(
        "consistency-reconstructs",
        "With an additive decoder and the consistency loss, an autoencoder reconstructs scenes of "
        "objects that it never saw together.",
        [ours > 0.8, ours - without > 0.1],
        control="without the loss",
        requires=fits("plain", "consistent"),
        kind="headline",
    )
    if s.model.non_additive:
        yield Claim(
            "needs-additivity",
            "The consistency loss reconstructs novel scenes better with an additive decoder than "
            "with one that reads both slots (R²).",
            [ours - reconstruction.of("non-additive/novel") > 0.1],
            control="non-additive",
            requires=fits("consistent", "non-additive"),
        )
    ours, without = identified.over(["consistent", "plain"], "novel")
    yield Claim(
        "consistency-identifies",
        "With the consistency loss, the objects of novel scenes are read from their slots too.",
        [ours > 0.8, ours - without > 0.1],
        control="without the loss",
        requires=fits("plain", "consistent"),
    )
    ours = Metric("plain/contrast", bounds=FRACTION)
    untrained = Metric("untrained/contrast", bounds=SIZE)
    yield Claim(
        "contrast-falls",
        "Compositional contrast falls in training, though no loss asks for that.",
        [ours < 0.2, untrained - ours > 0.5],
        control=("untrained", untrained),
        requires=fits("plain"),
    )
    if {"standard", "deterministic"} <= {*s.attention.variants}:
        names = "attention-deterministic", "attention-standard"
        rules = []
        for metric in (identified, reconstruction):
            ours, standard = metric.over(names, "novel")
            rules += [ours > 0.8, ours - standard > 0.05]
        yield Claim(
            "attention-generalises",
            "With sigmoid masks, the consistency loss and a fixed start, Slot Attention handles "
            "novel scenes. In its standard form it does so less well.",
            rules,
            control=("standard", identified.of("attention-standard/novel")),
            requires=fits(names[0]),
        )
    # Slots that do not hold an object each in familiar scenes cannot show what one change adds.
    for before, after in pairwise(n for n in model_names(s) if n.startswith("attention")):
        apart = [each > SEPARATED for each in separation.over([before, after], "familiar")]
        yield Claim(
            after,
            f"Slot Attention's {after.partition('-')[2]} variant identifies novel scenes better "
            f"than its {before.partition('-')[2]} one.",
            [identified.of(after, "novel") - identified.of(before, "novel") > 0.01],
            control=before,
            requires=[*fits(before, after), *apart],
        )


PUBLISHED = {
    metric.of(f"attention-{name}/novel"): Published.printed(value, "Table 1", second_hand=True)
    for metric, name, value in (
        (identified, "standard", "0.81"),
        (identified, "additive", "0.83"),
        (identified, "deterministic", "0.94"),
        (reconstruction, "deterministic", "0.92"),
    )
}
