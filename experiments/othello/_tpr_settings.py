"""The settings of `othello-tpr`, and the sizes of the probes that follow from them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from toys.runs.settings import Distinct, Section, setting
from toys_experiments.othello._settings import STRENGTHS, Probes, Shared, Strengths

# These are trained after every block, since an edit uses each block's own.
EDITORS = {"bilinear": "Bilinear", "trilinear": "Trilinear", "linear": "Linear"}
ERRORS = {"likely": "moves above 1%", "top": "the likeliest moves"}  # the first is the paper's
GEOMETRIES = {
    "bilinear": "Network",
    "coded": "Random code, real boards",
    "independent": "Independent squares",
}
Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=64)], ...], Distinct]


class Factors(Section):
    layer: int = setting(6, "The block, from 0, after which probes are compared", ge=0)
    role: int = setting(52, "Size of a square's embedding in the main probe", ge=1, le=64)
    filler: int = setting(2, "Size of a state's embedding", ge=1, le=16)
    axis: int = setting(8, "Size of the trilinear probe's row and column embeddings", ge=1, le=8)
    other_roles: Sizes = setting((8, 16, 32, 56, 64), "Sizes to compare", guessed=True)


class Edit(Section):
    discs: Sizes = setting((1, 2, 3, 4), "How many to flip or erase at once", min_length=1)
    strengths: Strengths = setting(STRENGTHS, "To choose from", min_length=1)


class Settings(Shared):
    probe: Probes = Probes()
    factors: Factors = Factors()
    edit: Edit = Edit()

    @model_validator(mode="after")
    def _the_sizes_fit(self) -> Self:
        if self.factors.layer >= self.model.layers:
            raise ValueError("factors.layer must be below model.layers")
        if max(self.edit.discs) > (most := (self.world.side**2 - 4) // 3):
            raise ValueError(f"edit.discs can be at most {most} on this board")
        return self


def roles(s: Settings) -> list[int]:
    return sorted({s.factors.role, *s.factors.other_roles})


def bilinear_size(s: Settings, role: int) -> int:
    return role * (s.model.width * s.factors.filler + s.world.side**2) + 3 * s.factors.filler


def per_rank(s: Settings, name: str) -> int:
    """Parameters for each rank. The paper's SVD keeps three classes, where two would do."""
    return s.model.width + (3 if name == "svd" else 2) * s.world.side**2


def matched_rank(s: Settings, name: str, role: int) -> int:
    """The rank at which the SVD or the low-rank probe is nearest in size to a bilinear one."""
    return max(1, round(bilinear_size(s, role) / per_rank(s, name)))
