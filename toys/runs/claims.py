"""How an experiment states a claim, the rules that decide it, and what the paper reported."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

from toys.runs.metrics import Metric, Rule

__all__ = ["Claim", "Kind", "Metric", "Published", "Rule"]

Kind = Literal["headline", "paper", "extension", "check"]


@dataclass(frozen=True)
class Claim:
    """A statement about a run, with the rules that decide it.

    Holds if all its rules do, and fails if any does. Tables show the first rule's number.
    """

    id: str
    statement: str
    rules: Sequence[Rule]
    _: KW_ONLY
    control: tuple[str, str | Metric] | str | None = None
    """The label and metric shown beside that number. A label alone is for the first `minus`."""
    requires: Sequence[Rule] = ()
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
        if isinstance(self.control, str):
            subtracted = [rule.minus for rule in self.rules if rule.minus]
            if not subtracted:
                raise ValueError(f"The control of {self.id!r} needs a label and a metric.")
            object.__setattr__(self, "control", (self.control, subtracted[0]))

    @property
    def rule(self) -> str:
        """All the rules and checks as one line of text."""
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

    @classmethod
    def about(cls, value: float, margin: float, source: str, **options: Any) -> "Published":
        """A value that is known only to within a margin, such as one read off a figure."""
        return cls(f"about {value:g}", value - margin, value + margin, source, **options)

    @classmethod
    def between(cls, low: float, high: float, source: str, **options: Any) -> "Published":
        """A range that the source gives."""
        return cls(f"{low:g} to {high:g}", low, high, source, **options)

    @classmethod
    def printed(cls, text: str, source: str, **options: Any) -> "Published":
        """A number as it is printed, which stands for all those that round to it."""
        margin = 0.5 * 10.0 ** -len(text.partition(".")[2])
        return cls(text, float(text) - margin, float(text) + margin, source, **options)
