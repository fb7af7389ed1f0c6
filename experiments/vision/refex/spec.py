"""The paper's citation, settings, presets and claims."""

from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from toys.runs.claims import Claim
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric, Rule
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, setting

PAPER = Paper(
    "When Can Transformers Ground and Compose: Insights from Compositional Generalization "
    "Benchmarks",
    authors=("Sikarwar", "Patel", "Goyal"),
    year=2022,
    arxiv="2210.12786",
    code="https://github.com/ankursikarwar/Grounded-Compositional-Generalization",
    full_names="Sikarwar, Ankur and Patel, Arkil and Goyal, Navin",
    venue="Conference on Empirical Methods in Natural Language Processing",
)
HEADLINE = Headline("grounding", "paper")
DEPARTURES = (
    "Only the paper's abstract and opening were read. The network follows the authors' code.",
    "The authors' code has no generator, so the scenes are ours, and new in every batch. Only the "
    "variant with two attributes is run.",
    "The held-out pair goes round all nine with the seed.",
    "The last checkpoint is used. The authors keep the epoch with the best accuracy on a "
    "compositional validation split.",
    "Every cell is trained as a target. The authors' loss ignores the first.",
    "Objects with an axis of their own, and the rule that reads one word, are our controls.",
)


class World(Section):
    side: int = setting(6, "Side of the grid", ge=3, le=16)
    fewest: int = setting(4, "Least number of distractors", guessed=True, ge=0, le=255)
    most: int = setting(12, "Greatest number of distractors", guessed=True, ge=1, le=255)
    test_scenes: int = setting(2000, "Scenes behind every reported number", ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _the_objects_fit(self) -> Self:
        if not self.fewest <= self.most < self.side**2:
            raise ValueError("world.most must be from world.fewest to one less than the cells")
        return self


class Train(Section):
    steps: int = setting(1500, "Number of Adam steps", guessed=True, ge=0, le=MAX_STEPS)
    batch_size: int = setting(128, "Number of scenes in a step", guessed=True, ge=1, le=MAX_BATCH)
    learning_rate: float = setting(0.01, "Peak of the one-cycle schedule", guessed=True, gt=0)


class Settings(Section):
    world: World = World()
    train: Train = Train()


PRESETS = {
    "smoke": Preset({"train.steps": 2, "train.batch_size": 4, "world.test_scenes": 64}, seeds=1),
    "quick": Preset(seeds=180),
    "paper": Preset(seeds=720),
}

# Each condition's label, and how often the held-out pair is a distractor, beside another object.
CONDITIONS = {
    "absent": ("Never", 0.0),
    "rare": ("Rarely", 0.25),
    "distractor": ("Often", 1.0),
    "unfactored": ("Control", 0.0),
}
SOLVED = 0.95  # the accuracy on the held-out pair from which a seed counts
seen, unseen = Metric("seen", "Accuracy", FRACTION), Metric("unseen", "Accuracy", FRACTION)
solves = Metric("solves", "Fraction of seeds", FRACTION, binary=True)


def claims(s: Settings) -> Iterator[Claim]:
    def fits(*names: str) -> list[Rule]:
        return [each > 0.95 for each in seen.over(names)]

    yield Claim(
        "grounds-unseen-pairs",
        "One attention head finds the object that a colour and a shape name, for a pair that "
        "training never showed (fraction of seeds).",
        [solves.of("absent") > 0.25, solves.of("unfactored") < 0.1],
        control=("objects with their own axes", solves.of("unfactored")),
        requires=fits("absent", "unfactored"),
        kind="headline",
        revised="they also asked for a mean accuracy, though a seed either succeeds or fails",
    )
    yield Claim(
        "composes-on-average",
        "Over all seeds, the head finds that pair more often than reading one word would.",
        [
            unseen.of("absent") - unseen.of("one-word") > 0,
            unseen.of("absent") - unseen.of("unfactored") > 0.3,
            solves.of("absent") > 0.25,
        ],
        control="one word",
        requires=fits("absent", "unfactored"),
        kind="extension",
    )
    yield Claim(
        "words-match-attributes",
        "Each word raises the logits of just the objects that have its attribute (fraction of "
        "comparisons).",
        [Metric("absent/matching", bounds=FRACTION) > 0.9],
        control=("untrained", Metric("untrained/matching", bounds=FRACTION)),
        requires=fits("absent"),
    )
    yield Claim(
        "distractors-hurt",
        "A pair that training shows only as a distractor is found less often than one that it "
        "never shows.",
        [unseen.of("absent") - unseen.of("distractor") > 0],
        control="as a distractor",
        requires=fits("absent", "distractor"),
        kind="extension",
    )
