"""The paper's citation, settings, presets and claims."""

from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from toys.models.architecture import misfit
from toys.runs.claims import Claim
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric
from toys.runs.settings import Section, setting, under
from toys.runs.transformer_settings import TransformerShape, TransformerTrain

PAPER = Paper(
    "Efficient Joint Prediction of Multiple Future Tokens",
    authors=("Ahn", "Lamb", "Langford"),
    year=2025,
    arxiv="2503.21801",
    full_names="Ahn, Kwangjun and Lamb, Alex and Langford, John",
)
HEADLINE = Headline("objectives")
DEPARTURES = (
    "Only the paper's abstract and opening were read. The task and the paper preset follow the "
    "code of Bachmann and Nagarajan (2024), and the head follows a third party's copy, in NextLat.",
    "The next token is predicted from the transformer's own state, so the head takes no part in "
    "decoding. The head has learned positions, and embeddings are not tied.",
    "Graphs are new in every batch, where Bachmann and Nagarajan have a set of 200,000. Test "
    "graphs are drawn afresh too, from far more than training could cover.",
    "Other multi-token objectives, such as independent heads, are left out.",
)


class World(Section):
    arms: int = setting(2, "Number of arms (d)", guessed=True, ge=2, le=50)
    length: int = setting(5, "Nodes on an arm, with the centre (l)", guessed=True, ge=3, le=50)
    labels: int = setting(50, "Number of names that a node may have", guessed=True, ge=5, le=10_000)
    test_graphs: int = setting(20_000, "Graphs behind every reported number", ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _every_node_has_a_name(self) -> Self:
        if self.labels <= self.arms * (self.length - 1):
            raise ValueError("world.labels must be at least the number of nodes")
        return self


class Model(TransformerShape):
    embedding_scale: float = setting(0.02, "Standard deviation of the first embeddings", gt=0)
    weight_scale: float = setting(0.02, "Standard deviation of the first weights", gt=0)

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if reason := misfit(self.width, self.heads, "learned"):
            raise ValueError(reason)
        return self


class Joint(Section):
    horizon: int | None = setting(
        None,
        "Tokens predicted after the next (D); none reaches the goal",
        guessed=True,
        ge=1,
        le=50,
    )
    weight: float = setting(1.0, "Weight of their loss (λ)", guessed=True, gt=0)


class Settings(Section):
    world: World = World()
    model: Model = Model(layers=6, width=384, heads=6, mlp_width=1536)
    joint: Joint = Joint()
    train: TransformerTrain = TransformerTrain(
        steps=78_125, batch_size=256, learning_rate=1e-4, warmup=0.001
    )


PRESETS = {
    "smoke": Preset(
        under("world", length=4, labels=12, test_graphs=200)
        | under("model", layers=1, width=8, heads=2, mlp_width=8)
        | under("train", steps=2, batch_size=4, warmup=0.5),
        seeds=1,
    ),
    "quick": Preset(
        under("world", length=4, labels=12, test_graphs=2000)
        | under("model", layers=4, width=64, heads=4, mlp_width=64)
        | under("model", embedding_scale=0.5, weight_scale=0.05)
        | under("train", steps=3000, batch_size=32, learning_rate=0.005, muon_rate=0.01)
        | under("train", warmup=0.02, schedule="trapezoid", clip_norm=1.0)
    ),
    "paper": Preset(),
}

OBJECTIVES = {"joint": "Joint prediction", "next-token": "Next token", "reversed": "Reversed path"}
exact = Metric("exact", "Paths right", FRACTION)
# Given the true path so far: the step off the centre, and all the steps after it.
first = Metric("first-step", "Accuracy", FRACTION)
later = Metric("later-steps", "Accuracy", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    chance, learnable = 1 / s.world.arms, exact.of("reversed") > 0.9
    yield Claim(
        "joint-prediction-plans",
        "Predicting several tokens jointly, a transformer finds the arm of a star that leads to "
        "the goal. Predicting the next token, it guesses.",
        [
            exact.of("joint") > 0.9,
            exact.of("joint") - exact.of("next-token") > (1 - chance) / 2,
        ],
        control="next token",
        requires=[learnable],
        kind="headline",
    )
    yield Claim(
        "clever-hans",
        "Next-token training learns to follow an arm once it is on it, but takes the first step at "
        "chance.",
        [first.of("next-token").between(chance - 0.1, chance + 0.1), later.of("next-token") > 0.9],
        control=("later steps", later.of("next-token")),
        requires=[learnable],
    )
    yield Claim(
        "reversed-is-learned",
        "With the path written from the goal back, next-token training solves the task.",
        [learnable],
        kind="check",
    )
