"""Measurements: their names and labels, the values that they can take, and rules about them."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from itertools import product
from math import inf
from typing import Any

Bounds = tuple[float, float]
FRACTION = (0.0, 1.0)  # an accuracy, or any other fraction
COSINE = (-1.0, 1.0)  # or a correlation
R2 = (-inf, 1.0)  # on held-out data, or of a fit that is not least squares
SIZE = (0.0, inf)  # an error, a norm or a count
ANY = (-inf, inf)


@dataclass(frozen=True)
class Rule:
    """`metric`, less the same seed's `minus` if given, lies above, below or between thresholds."""

    metric: "str | Metric"
    _: KW_ONLY
    minus: "str | Metric | None" = None
    above: float = -inf
    below: float = inf
    bounds: Bounds = ANY
    """The values the quantity can take. Its interval is cut off there."""
    binary: bool = False
    """Each seed gives 0 or 1, and the rule is about the fraction of ones."""

    def __post_init__(self) -> None:
        name = str(self.metric)
        if self.above >= self.below or (self.above, self.below) == ANY:
            raise ValueError(f"The rule on {name!r} needs a threshold, or a band with room.")
        if self.binary and self.minus:
            raise ValueError(f"The yes/no rule on {name!r} cannot be a difference.")

    def __str__(self) -> str:
        quantity = f"{self.metric} - {self.minus}" if self.minus else self.metric
        if self.below == inf:
            return f"{quantity} > {self.above:g}"
        if self.above == -inf:
            return f"{quantity} < {self.below:g}"
        return f"{self.above:g} < {quantity} < {self.below:g}"


class _Comparison(Rule):
    def __bool__(self) -> bool:
        # Python would keep only one half of `0.1 < x < 0.2`, or of `x > 0.1 and y > 0.1`.
        raise TypeError(f"{self} is a rule. List several rules, or use .between(low, high).")


class _Quantity:
    def between(self, low: float, high: float) -> Rule:
        """The rule that this lies between two thresholds."""
        raise NotImplementedError

    def __gt__(self, threshold: float) -> Rule:
        return self.between(threshold, inf)

    def __lt__(self, threshold: float) -> Rule:
        return self.between(-inf, threshold)


@dataclass(frozen=True)
class Metric(_Quantity):
    """A measurement's key, its label in figures, and the bounds outside which no interval goes.

    Comparing one with a number gives a `Rule`, as in `mine > 0.9` or `mine - colour > 0.1`.
    """

    name: str
    label: str = ""
    bounds: Bounds = ANY
    _: KW_ONLY
    binary: bool = False
    """Each seed gives 0 or 1, so that rules are about the fraction of ones."""

    def of(self, *conditions: object) -> "Metric":
        """The same measurement in a condition: `accuracy.of("gru")` has the key gru/accuracy."""
        return replace(self, name=path(*conditions, self.name))

    def over(self, *conditions: Any) -> list["Metric"]:
        """`of` each combination of the conditions, any of which may be a list of them."""
        axes = [[each] if isinstance(each, str | int | float) else each for each in conditions]
        return [self.of(*combination) for combination in product(*axes)]

    def __truediv__(self, part: object) -> "Metric":
        """One part of the measurement: `accuracy / "gru"` has the key accuracy/gru."""
        return replace(self, name=path(self.name, part))

    def __sub__(self, control: "Metric") -> "Difference":
        return Difference(self, control)

    def between(self, low: float, high: float) -> Rule:
        """The rule that the measurement lies between two thresholds."""
        return _Comparison(self, above=low, below=high, binary=self.binary)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Difference(_Quantity):
    """One measurement less another of the same seed."""

    metric: Metric
    minus: Metric

    def between(self, low: float, high: float) -> Rule:
        """The rule that the difference lies between two thresholds."""
        return _Comparison(self.metric, minus=self.minus, above=low, below=high)


def path(*parts: object) -> str:
    """The key of a nested measurement. Empty parts are left out."""
    return "/".join(filter(None, map(str, parts)))


def grid(name: str, **axes: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """Each combination of the axes' values, under a name such as "width-{width}" filled in."""
    points = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return {name.format(**point): point for point in points}


def flatten_measurements(nested: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dicts as one, whose keys are paths such as gru/accuracy."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        key = path(prefix, name)
        inner = flatten_measurements(value, key) if isinstance(value, Mapping) else {key: value}
        if repeated := inner.keys() & flat.keys():
            raise ValueError(f"Two measurements have the key {min(repeated)!r}.")
        flat |= inner
    return flat


def bounded(bounds: Bounds, *patterns: str) -> dict[str, Bounds]:
    """A part of an experiment's `BOUNDS`."""
    return dict.fromkeys(patterns, bounds)


def within(prefix: object, values: Mapping[str, Any]) -> dict[str, Any]:
    """The same values, with each key under a prefix."""
    return {f"{prefix}/{name}": value for name, value in values.items()}
