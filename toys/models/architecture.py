"""A transformer's sizes. Checking them needs no JAX."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from toys.errors import InputError, did_you_mean

Positions = Literal["learned", "rotary"]
Activation = Literal["gelu", "gelu_tanh", "relu"]
Norm = Literal["layer", "rms", "none"]


def misfit(width: int, heads: int, positions: str) -> str | None:
    """Why the heads cannot share the width, if so."""
    unit = heads * (2 if positions == "rotary" else 1)
    needed = f"with {heads} heads and {positions} positions, the width must be a multiple of {unit}"
    return needed if width % unit else None


@dataclass(frozen=True)
class Architecture:
    """The sizes and options of a transformer."""

    _: KW_ONLY
    vocabulary: int
    context: int
    layers: int
    width: int
    heads: int
    mlp_width: int
    causal: bool = True
    positions: Positions | Literal["none"] = "learned"
    dropout: float = 0.0
    embedding_scale: float = 0.02  # of tokens and learned positions, at the start
    weight_scale: float = 0.02  # of the linear layers' weights, at the start
    fused_attention: bool = False  # the same function, with a gradient that is faster on a CPU
    prefix: tuple[int, ...] = ()  # tokens read before every input, which only attention shows
    activation: Activation = "gelu"
    norm: Norm = "layer"
    logit_cap: float | None = None  # soft-capping, as in Gemma 2: cap * tanh(logits / cap)
    local_heads: int = 0  # Hard-ALiBi: the hth of so many heads sees only the last h tokens

    def __post_init__(self) -> None:
        for value, kind in ((self.activation, Activation), (self.norm, Norm)):
            if value not in get_args(kind):
                raise InputError(f"There is no {value!r}.{did_you_mean(value, get_args(kind))}")
        if reason := misfit(self.width, self.heads, self.positions):
            raise InputError(f"The width cannot be {self.width}: {reason}.")
        if not 0 <= self.local_heads <= self.heads * self.causal:
            raise InputError("Local heads must be among the heads of a causal transformer.")
