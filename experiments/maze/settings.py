"""The mazes and the networks, which both papers share. Equal settings give them the same models."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self, get_args

from pydantic import model_validator

from toys.models.architecture import Positions, misfit
from toys.runs.claims import Claim, Kind, Rule
from toys.runs.metrics import FRACTION, Metric
from toys.runs.settings import MAX_STEPS, Distinct, Formerly, Section, setting, under
from toys.runs.transformer_settings import FusedAttention, TransformerShape, TransformerTrain

MOST_MAZES = 100_000
exact = Metric("exact", "Exact rollouts", FRACTION)


class World(Section):
    side: int = setting(6, "Side of the grid", guessed=True, ge=4, le=12)
    generator: Literal["depth-first", "forkless", "kruskal", "percolation"] = setting(
        "depth-first", "How a maze's tree is grown; percolation grows none"
    )
    reach: int | None = setting(25, "Cells in a tree; none fills the grid", guessed=True, ge=8)
    percolation: float = setting(0.0, "Probability of also opening each edge", ge=0, le=0.9)
    validation_mazes: int = setting(500, "Mazes on which every choice is made", ge=8, le=MOST_MAZES)
    test_mazes: int = setting(2000, "Mazes behind every reported number", ge=8, le=MOST_MAZES)

    @model_validator(mode="after")
    def _the_mazes_exist(self) -> Self:
        if self.reach and self.reach > self.side**2:
            raise ValueError(f"world.reach must be none, or at most the {self.side**2} cells")
        if self.generator == "percolation" and (self.reach or self.percolation < 0.1):
            raise ValueError("percolation needs world.reach=none and world.percolation of 0.1 up")
        return self


class Models(TransformerShape):
    positions: Annotated[tuple[Positions, ...], Distinct] = setting(
        ("learned", "rotary"), "Position encodings; a network is trained with each", min_length=1
    )
    rotary_heads: int | None = setting(
        4, "Heads of the rotary network; none is model.heads", ge=1, le=8192
    )
    # The authors' library starts every weight at 0.8 / sqrt(width).
    embedding_scale: float = setting(
        0.035, "Standard deviation of the embeddings at the start", guessed=True, gt=0
    )
    weight_scale: Annotated[float, Formerly(0.02)] = setting(
        0.035, "Standard deviation of the linear layers' weights at the start", guessed=True, gt=0
    )
    fused_attention: FusedAttention = False
    checkpoint: Annotated[str, Formerly("")] = setting(
        "", "A .zanj file of the authors' maze-transformer, to analyse in place of training"
    )
    padding: Annotated[int, Formerly(0)] = setting(
        0, "Unmasked padding tokens that the checkpoint reads before each maze", ge=0, le=4096
    )
    start_token: Annotated[bool, Formerly(False)] = setting(
        False, "Whether the checkpoint reads a second <ADJLIST_START> before each maze"
    )

    def unused(self) -> Mapping[str, str]:
        idle = () if self.checkpoint else ("padding", "start_token")
        return dict.fromkeys(idle, "without model.checkpoint")

    def heads_with(self, positions: Positions) -> int:
        return self.rotary_heads or self.heads if positions == "rotary" else self.heads

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        for positions in self.positions:
            if reason := misfit(self.width, self.heads_with(positions), positions):
                raise ValueError(reason)
        return self


class Pretrain(TransformerTrain):
    steps: int = setting(93_750, "Number of optimiser steps", guessed=True, ge=0, le=MAX_STEPS)
    batch_size: int = setting(32, "Number of edge lists in a step", guessed=True, ge=1, le=100_000)
    learning_rate: float = setting(1e-4, "Peak learning rate of AdamW", guessed=True, gt=0)
    weight_decay: float = setting(
        0.01, "Decoupled decay of the linear layers' weights", guessed=True, ge=0
    )
    loss: Literal["all", "paths"] = setting("all", "Which tokens are predicted", guessed=True)
    query_tokens: int | None = setting(
        None, "Room for many questions after each edge list; none asks one", ge=16, le=2048
    )
    second_moment: Annotated[float, Formerly(0.95)] = setting(
        0.999, "Decay rate of Adam's second moment", guessed=True, gt=0, lt=1
    )


class Shared(Section):
    world: World = World()
    model: Models = Models(layers=6)
    train: Pretrain = Pretrain()

    @property
    def trained_steps(self) -> int:
        """How many steps this run trains each network for."""
        return 0 if self.model.checkpoint else self.train.steps

    def unused(self) -> Mapping[str, str]:
        return {"train.": "beside model.checkpoint"} if self.model.checkpoint else {}


def title(scheme: str) -> str:
    return f"{scheme.title()} positions"


def solves(scheme: str) -> Rule:
    """The check that a network solves enough mazes for its insides to bear on the papers."""
    return exact.of(scheme) > 0.8


def by_kind(claims: Iterable[Claim]) -> list[Claim]:
    """The headline first, then the paper's other claims, our extensions and the checks."""
    return sorted(claims, key=lambda claim: get_args(Kind).index(claim.kind))


# What the small presets change in both papers alike, so that they share their networks.
_SMALL = (
    under("world", side=4, generator="kruskal", reach=None)
    | under("model", embedding_scale=0.02, weight_scale=0.02)
    | under("train", loss="paths", weight_decay=0.0, second_moment=0.95)
)
SMOKE = (
    _SMALL
    | under("world", validation_mazes=32, test_mazes=32)
    | under("model", layers=2, width=16, heads=2, mlp_width=16, positions=("rotary",))
    | under("model", rotary_heads=None)
    | under("train", steps=2, batch_size=4, query_tokens=16, warmup=0.5)
)
QUICK = (
    _SMALL
    | under("model", layers=4, width=128, heads=8, mlp_width=128, rotary_heads=4)
    | under("model", positions=("learned", "rotary"), embedding_scale=0.2, fused_attention=True)
    | under("train", steps=2500, batch_size=12, query_tokens=96, warmup=0.01)
    | under("train", learning_rate=0.005, muon_rate=0.004, schedule="trapezoid", clip_norm=1.0)
)
# The authors' full depth-first mazes, on the largest grid that hours on a core can learn.
LONG = (
    QUICK
    | under("world", side=5, generator="depth-first")
    | under("model", layers=6, width=192, heads=12, mlp_width=256)
    | under("model", positions=("learned",), embedding_scale=0.3, weight_scale=0.03)
    | under("train", steps=16_000, batch_size=16, query_tokens=112)
    | under("train", schedule="linear")
)

SHARED_DEPARTURES = (
    "Mazes are new in every batch, and no test layout occurs in training, even turned or mirrored.",
    "The vocabulary holds only the grid's own cells. The authors' has those of a 7x7 grid.",
    "Padding is masked in training and takes no position. The authors pad on the left, with no "
    "mask, and take the loss on the padding too.",
    "Weight decay acts on the linear layers' weights. The authors' AdamW decays every parameter.",
)
