"""The mazes and the networks, which both papers share. Equal settings give them the same models."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from toys.models.architecture import Positions, misfit
from toys.runs.claims import Rule
from toys.runs.metrics import SHARE
from toys.runs.settings import MAX_STEPS, Distinct, Section, setting, under
from toys.runs.transformer_settings import TransformerShape, TransformerTrain

MOST_MAZES = 100_000


class World(Section):
    side: int = setting(6, "Of the grid", guessed=True, ge=4, le=12)
    generator: Literal["depth-first", "forkless", "kruskal", "percolation"] = setting(
        "depth-first", "How a maze's tree is grown; percolation grows none"
    )
    reach: int | None = setting(25, "Cells in a tree; none fills the grid", guessed=True, ge=8)
    percolation: float = setting(0.0, "Probability of also opening each edge", ge=0, le=0.9)
    validation_mazes: int = setting(500, "For every choice", ge=8, le=MOST_MAZES)
    test_mazes: int = setting(2000, "For every reported number", ge=8, le=MOST_MAZES)

    @model_validator(mode="after")
    def _the_mazes_exist(self) -> Self:
        if self.reach and self.reach > self.side**2:
            raise ValueError(f"world.reach must be none, or at most the {self.side**2} cells")
        if self.generator == "percolation" and (self.reach or self.percolation < 0.1):
            raise ValueError("percolation needs world.reach=none and world.percolation of 0.1 up")
        return self


class Models(TransformerShape):
    positions: Annotated[tuple[Positions, ...], Distinct] = setting(
        ("learned", "rotary"), "One network is trained with each", min_length=1
    )
    rotary_heads: int | None = setting(4, "Of the rotary network; none gives it the same", ge=1)
    embedding_scale: float = setting(0.02, "Standard deviation at the start", guessed=True, gt=0)

    def heads_with(self, positions: Positions) -> int:
        return self.rotary_heads or self.heads if positions == "rotary" else self.heads

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        for positions in self.positions:
            if reason := misfit(self.width, self.heads_with(positions), positions):
                raise ValueError(reason)
        return self


class Pretrain(TransformerTrain):
    steps: int = setting(
        93_750, "Optimiser steps; 0 leaves it untrained", guessed=True, ge=0, le=MAX_STEPS
    )
    batch_size: int = setting(32, "Edge lists per step", guessed=True, ge=1, le=100_000)
    learning_rate: float = setting(1e-4, "AdamW's peak rate", guessed=True, gt=0)
    loss: Literal["all", "paths"] = setting("all", "Which tokens are predicted", guessed=True)
    query_tokens: int | None = setting(
        None, "Room for many questions after each edge list; none asks one", ge=16, le=2048
    )


class Shared(Section):
    world: World = World()
    model: Models = Models(layers=6)
    train: Pretrain = Pretrain()


def title(scheme: str) -> str:
    return f"{scheme.title()} positions"


def solves(scheme: str) -> Rule:
    """Below this, a network is too poor for its insides to bear on the papers."""
    return Rule(f"{scheme}/exact", above=0.8, bounds=SHARE)


SMOKE = (
    under("world", side=4, generator="kruskal", reach=None, validation_mazes=32, test_mazes=32)
    | under("model", layers=2, width=16, heads=2, mlp_width=16, positions=("rotary",))
    | under("model", rotary_heads=None)
    | under("train", steps=2, batch_size=4, query_tokens=16, loss="paths", warmup=0.5)
)
QUICK = (
    under("world", side=4, generator="kruskal", reach=None)
    | under("model", layers=4, width=64, heads=2, mlp_width=128, rotary_heads=None)
    | under("model", embedding_scale=0.2)
    | under("train", steps=4000, batch_size=12, query_tokens=96, loss="paths", warmup=0.01)
    | under("train", learning_rate=0.005, muon_rate=0.01, schedule="trapezoid", clip_norm=1.0)
)

SHARED_DEPARTURES = (
    "Mazes are new in every batch, and no test layout occurs in training, even turned or mirrored.",
    "The vocabulary holds only the grid's own cells, and there is one kind of maze. The published "
    "pair mixes full 5x5 and sparse 6x6 mazes in a 7x7 vocabulary.",
)
