"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, R2, SIZE, Metric
from toys.runs.settings import Distinct, Section, setting, under

from ..settings import NAMED_VALUES, QUICK, RESNET_DEPARTURE, SMOKE, Shared

PAPER = Paper(
    "Linear Spaces of Meanings: Compositional Structures in Vision-Language Models",
    authors=("Trager", "Perera", "Zancato", "Achille", "Bhatia", "Soatto"),
    year=2023,
    arxiv="2302.14383",
    analogue=True,
    full_names="Trager, Matthew and Perera, Pramuditha and Zancato, Luca and Achille, "
    "Alessandro and Bhatia, Parminder and Soatto, Stefano",
    venue="IEEE/CVF International Conference on Computer Vision",
)
HEADLINE = Headline("prisms", "siglip")
DEPARTURES = (
    "The authors train nothing: they study CLIP ViT-L/14 on photographs. Our images are sprites, "
    "and unless a frozen encoder is named, the model is ours. `paper` is only a larger one.",
    RESNET_DEPARTURE,
    "With a frozen encoder, seeds vary only the held-out pairs and the shuffles.",
    "Verdicts fit ideal words to some pairs and score them on others. The authors' in-sample "
    "scores are reported beside them.",
    "Our contrastive loss is given each image's whole distribution of captions, and not a sample.",
    "The dependent captions and the shuffled control are our additions.",
    "The paper's idioms, debiasing and generated images are not reproduced.",
)


class World(Section):
    values: int = setting(
        12, "Number of colours and of shapes", guessed=True, ge=3, le=NAMED_VALUES
    )
    held_out: int = setting(3, "Number of unseen shapes for each colour", guessed=True, ge=1)
    pixels: int = setting(64, "Side of an image, in pixels", guessed=True, ge=8, le=256)
    test_images: int = setting(
        32, "Number of test images of each pair", guessed=True, ge=1, le=1000
    )

    @model_validator(mode="after")
    def _ideal_words_are_determined(self) -> Self:
        if self.held_out > self.values - 2:
            raise ValueError("world.held_out must leave two pairs for each of world.values")
        return self


class Text(Section):
    layers: int = setting(4, "Number of blocks in the text transformer", guessed=True, ge=1, le=64)
    heads: int = setting(8, "Attention heads, each 32 dimensions wide", guessed=True, ge=1, le=64)
    single_words: float = setting(0.3, "Fraction of one-word captions", guessed=True, ge=0, lt=1)
    values: int = setting(
        4, "Values of each concept, where dependence varies", guessed=True, ge=3, le=NAMED_VALUES
    )
    noise: float = setting(0.3, "Fraction of words replaced there", guessed=True, gt=0, lt=1)
    dependences: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Distinct] = setting(
        (0.5, 0.8, 1.0),
        "Probabilities that mistakes coincide, besides 0",
        guessed=True,
        min_length=1,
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
    "quick": Preset(QUICK_GRID),
    "siglip": Preset(QUICK_GRID | {"encoder.name": "google/siglip-base-patch16-224"}),
    "paper": Preset(),
}

CONCEPTS = ("shape", "colour")
PRISM = 3, 2  # shapes and colours
READERS = ("trained", "untrained", "shuffled")

# A key starts with the text encoder: trained, untrained, or with its captions shuffled.
held_out_r2 = Metric("r2-held-out", "R²", R2)
accuracy = Metric("pair", "Accuracy", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    ideal, prompt, real = accuracy.over("trained", ["ideal", "prompt", "real"])
    sees = [prompt - accuracy.of("shuffled/prompt") > 0.3]
    trained, untrained, shuffled = held_out_r2.over(READERS)
    yield Claim(
        "as-good-as-prompts",
        "A caption's embedding is nearly a sum of ideal words, which name images of unseen pairs "
        "as well as whole prompts do.",
        [
            ideal - accuracy.of("untrained/ideal") > 0.3,
            ideal > 0.3,
            ideal - prompt > -0.05,
            trained > 0.8,
        ],
        control="untrained",
        requires=sees,
        kind="headline",
    )
    yield Claim(
        "decomposable",
        "Captions that share words are nearly sums of ideal words, in a trained text encoder and "
        "in an untrained one (R²).",
        [trained > 0.8, untrained > 0.8, trained - shuffled > 0.5],
        control="shuffled",
        requires=sees,
        revised="the paper finds this in an untrained encoder too, where we first claimed the "
        "opposite",
    )
    yield Claim(
        "training-adds-it",
        "Captions are more nearly sums in a trained text encoder than in an untrained one (R²).",
        [trained - untrained > 0.05],
        control="untrained",
        requires=sees,
        kind="extension",
    )
    trained, _, shuffled = Metric("nearer").over(READERS)
    yield Claim(
        "nearer-than-real-words",
        "The sum of ideal words is nearer to the caption than the mean of its real words is.",
        [trained > 0.05, trained - shuffled > 0.05],
        control="shuffled",
        requires=sees,
        kind="check",  # least squares all but guarantees it, also in an untrained encoder
    )
    yield Claim(
        "better-than-real-words",
        "On our sprites, ideal words name unseen pairs better than real words do, as on the "
        "paper's photographs.",
        [ideal - real > 0.015],
        control="real words",
        requires=sees,
        kind="extension",
    )
    if not s.encoder.name:
        worlds = "dependence-0", f"dependence-{s.dependences[-1]:g}"
        independent, dependent = Metric("r2", bounds=FRACTION).over(worlds)
        yield Claim(
            "needs-independence",
            "Captions are decomposable if their words are independent given the image, and "
            "less so if not.",
            [independent > 0.9, independent - dependent > 0.1],
            control="dependent words",
            requires=[each > 0.8 for each in Metric("accuracy", bounds=FRACTION).over(worlds)],
            kind="extension",
        )


PUBLISHED = {
    Metric(f"{reader}/{name}", bounds=SIZE): Published.printed(
        value, f"Table {table}, CLIP on UT Zappos", settings=None
    )
    for reader, table, row in (("trained", 6, "0.16 0.51 0.58"), ("untrained", 7, "0.10 0.22 0.14"))
    for name, value in zip(("iw", "rw", "avg-squared"), row.split(), strict=True)
}
