"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator, Mapping
from typing import Self

from pydantic import model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, COSINE, FRACTION, SIZE, Metric, Rule
from toys.runs.settings import MAX_STEPS, Section, setting, under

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
    attributes: int = setting(3, "Number of binary concepts", ge=3, le=5)
    synonyms: int = setting(8, "Number of tokens with each meaning", ge=2, le=16)
    smoothing: float = setting(0.01, "Fraction of a target spread over all tokens", gt=0, lt=1)


class Model(Section):
    width: int = setting(32, "Width of both lookup tables", ge=2, le=1024)
    scale: float = setting(0.1, "Standard deviation of their initial entries", guessed=True, gt=0)


class Train(Section):
    steps: int = setting(2000, "Number of full-batch Adam steps", guessed=True, ge=0, le=MAX_STEPS)
    learning_rate: float = setting(0.01, "Adam's learning rate", gt=0)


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

METRICS = {"causal": "Causal", "euclidean": "Euclidean", "random": "Random metric"}
SPLITS = {"all": "All tokens", "split": "70% splits", "disjoint": "Disjoint"}
STRENGTHS = 9  # how many, from 0 to 4, a context is steered by

# Each is measured in the trained unembedding, in an untrained one, and with its rows shuffled.
auc = Metric("causal/ahead", "AUC", FRACTION)
cosine = Metric("across", "|cos|", FRACTION)
side_effect = Metric("side-effect", "Side effect", SIZE)
held_out = Metric("held-out", "Score")
slant = Metric("slant", "|cos|", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    def beats_controls(metric: Metric, by: float) -> list[Rule]:
        return [metric.of("trained") - metric.of(c) > by for c in ("shuffled", "untrained")]

    toy = not s.language.name
    linear, general = beats_controls(auc, 0.2), beats_controls(held_out, 0.3)
    causal, euclidean = cosine.over("trained", ["causal", "euclidean"])
    tied = Metric("correlated/tied", bounds=COSINE)
    yield Claim(
        "directions",
        "A held-out pair lies further along its concept's direction than a random pair (AUC).",
        [auc.of("trained") > 0.75, *linear],
        control="shuffled",
    )
    yield Claim(
        "orthogonal",
        "Separable concepts are orthogonal under the causal inner product (mean |cos|).",
        [causal < 0.1],
        control=("tied concepts", tied) if toy else ("shuffled", cosine.of("shuffled/causal")),
        requires=[*linear, tied > 0.2] if toy else linear,
    )
    yield Claim(
        "beats-euclid",
        "They are more so than under the Euclidean one.",
        [euclidean - causal > 0.02],
        control=("Euclidean", euclidean),
        requires=linear,
    )
    moved = Metric("remapped", bounds=SIZE)
    yield Claim(
        "invariant",
        "A change of basis moves Euclidean cosines, and leaves causal ones alone.",
        [moved / "causal" < 0.001, moved / "euclidean" > 0.05],
        control=("Euclidean", moved / "euclidean"),
    )
    if toy:
        own, other = Metric("probe/own", bounds=FRACTION), Metric("probe/other", bounds=SIZE)
        yield Claim(
            "probes",
            "A concept's direction reads that concept in contexts, and no other (AUC).",
            [own > 0.95, other < 0.6],
            control=("any other", other),
            requires=[Metric("loss") - Metric("floor") < 0.05],
        )
    yield Claim(
        "steers",
        "The same direction steers its concept, and moves the others by under a fifth as much.",
        [side_effect.of("trained/causal") < 0.2],
        control=("shuffled", side_effect.of("shuffled/causal")),
        requires=linear,
    )
    yield Claim(
        "categories",
        "Held-out members of a category score over half as much as fitted ones on its vector.",
        [held_out.of("trained") > 0.5, *general],
        control="shuffled",
    )
    real, shuffled = slant.over(["trained", "shuffled"])
    yield Claim(
        "hierarchy",
        "A child's offset is orthogonal to its parent, if fitted to other tokens (mean |cos|).",
        [real / "disjoint" < 0.2, shuffled / "disjoint" - real / "disjoint" > 0.15],
        control=("shuffled", shuffled / "disjoint"),
        requires=general,
    )
    yield Claim(
        "inclusion-alone",
        "Fitted to all tokens, as in the paper, even shuffled rows pass the rule of orthogonality.",
        [shuffled / "all" < 0.2],
        control=("real rows", real / "all"),
        kind="extension",
    )


PUBLISHED = {
    Metric(name, bounds=COSINE if "hierarchy" in name else ANY): Published.about(
        value, 0.05, "Gemma, by eye", settings=None
    )
    for name, value in {
        "trained/held-out": 0.8,
        "shuffled/held-out": 0,
        "trained/hierarchy/all": 0,
        "shuffled/hierarchy/all": 0,
        "trained/hierarchy/split": -0.05,
        "shuffled/hierarchy/split": -0.15,
        "trained/hierarchy/other-parent": -0.7,
    }.items()
}
