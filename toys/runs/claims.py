"""How an experiment states a claim, the rules that decide it, and what the paper reported."""

from dataclasses import KW_ONLY, dataclass
from math import inf
from typing import Literal, get_args

Kind = Literal["headline", "paper", "extension", "check"]


@dataclass(frozen=True)
class Rule:
    """`metric`, less the same seed's `minus` if given, lies above, below or between thresholds."""

    metric: str
    _: KW_ONLY
    minus: str | None = None
    above: float = -inf
    below: float = inf
    bounds: tuple[float, float] = (-inf, inf)
    """The values the quantity can take. Its interval is cut off there."""
    binary: bool = False
    """Each seed gives 0 or 1, and the rule is about the share of ones."""

    def __post_init__(self) -> None:
        if self.above >= self.below or (self.above, self.below) == (-inf, inf):
            raise ValueError(f"The rule on {self.metric!r} needs a threshold, or a band with room.")
        if self.binary and self.minus:
            raise ValueError(f"The yes/no rule on {self.metric!r} cannot be a difference.")

    def __str__(self) -> str:
        quantity = f"{self.metric} - {self.minus}" if self.minus else self.metric
        if self.below == inf:
            return f"{quantity} > {self.above:g}"
        if self.above == -inf:
            return f"{quantity} < {self.below:g}"
        return f"{self.above:g} < {quantity} < {self.below:g}"


@dataclass(frozen=True)
class Claim:
    """Holds if all its rules do, and fails if any does. Tables show the first rule's number."""

    id: str
    statement: str
    rules: tuple[Rule, ...]
    _: KW_ONLY
    control: tuple[str, str] | None = None
    """The label and metric shown beside that number."""
    requires: tuple[Rule, ...] = ()
    """Checks of the method, such as a positive control. Unless they hold, it is inconclusive."""
    extension: bool = False
    """True for a test that the paper did not run. It means the same as `kind="extension"`."""
    kind: Kind = "paper"
    """The paper's main result, another of its results, a test of ours, or a check of the method."""
    revised: str | None = None
    """Why the rules were corrected after a run had been seen, if they were."""

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            kinds = ", ".join(get_args(Kind))
            raise ValueError(f"The kind of {self.id!r} must be one of {kinds}, not {self.kind!r}.")
        if self.extension and self.kind == "paper":
            object.__setattr__(self, "kind", "extension")
        object.__setattr__(self, "extension", self.extension or self.kind == "extension")

    @property
    def rule(self) -> str:
        text = " and ".join(map(str, self.rules))
        return f"{text}, given {' and '.join(map(str, self.requires))}" if self.requires else text


@dataclass(frozen=True)
class Published:
    """A value from the paper, with the range that counts as agreeing with it."""

    text: str
    low: float
    high: float
    source: str
    _: KW_ONLY
    second_hand: bool = False
    settings: tuple[str, ...] | None = ("",)
    """Prefixes of the settings that must be the paper's for a match to be judged; None if never."""

    @classmethod
    def mean(
        cls, value: float, error: float, source: str, *, settings: tuple[str, ...] | None = ("",)
    ) -> "Published":
        """A mean and its standard error, both printed to three decimals."""
        margin = 1.96 * error + 0.0005
        text = f"{value:.3f} ± {error:.3f}"
        return cls(text, value - margin, value + margin, source, settings=settings)
