"""The settings that experiments with a transformer share."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from toys.models.architecture import Positions, misfit
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Formerly, Section, setting

FusedAttention = Annotated[
    bool, Formerly(False), setting(False, "Use a gradient of attention that is faster on a CPU")
]


class TransformerShape(Section):
    """The settings of a transformer's size."""

    layers: int = setting(8, "Number of blocks", ge=1, le=64)
    width: int = setting(512, "Width of the residual stream", ge=2, le=8192)
    heads: int = setting(8, "Number of attention heads in a block", ge=1, le=8192)
    mlp_width: int = setting(2048, "Number of hidden units in a block's MLP", ge=1, le=32768)


class TransformerSize(TransformerShape):
    """The fields of an `Architecture` that do not follow from the world."""

    positions: Positions = setting("learned", "How positions are encoded")
    dropout: float = setting(
        0.0, "Dropout rate on embeddings, attention patterns and blocks", ge=0, lt=1
    )

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if reason := misfit(self.width, self.heads, self.positions):
            raise ValueError(reason)
        return self


class TransformerTrain(Section):
    """The recipe that `toys.training.optimizers.for_transformer` takes."""

    steps: int = setting(
        1000, "Number of optimiser steps; 0 leaves the model untrained", ge=0, le=MAX_STEPS
    )
    batch_size: int = setting(256, "Number of sequences in a step", ge=1, le=MAX_BATCH)
    passes: int = setting(
        1, "Gradient accumulation: how many parts a batch is split into", ge=1, le=MAX_BATCH
    )
    learning_rate: float = setting(1e-3, "Peak learning rate of AdamW", gt=0)
    muon_rate: float | None = setting(
        None, "Muon's learning rate for the blocks' matrices; none uses AdamW", gt=0
    )
    warmup: float = setting(
        0.0, "Fraction of the steps in which the learning rates rise from zero", ge=0, le=1
    )
    schedule: Literal["constant", "cosine", "trapezoid", "linear"] = setting(
        "constant", "Cosine falls to a tenth, linear to zero, and trapezoid to zero from halfway"
    )
    weight_decay: float = setting(0.0, "Decoupled weight decay of the linear layers", ge=0)
    clip_norm: float | None = setting(None, "Largest gradient norm; none does not clip", gt=0)
    bfloat16: bool = setting(True, "Multiply in bfloat16 on a GPU or TPU; a CPU never does")

    @model_validator(mode="after")
    def _passes_divide_the_batch(self) -> Self:
        if self.batch_size % self.passes:
            raise ValueError(f"a batch of {self.batch_size} has no {self.passes} equal passes")
        return self
