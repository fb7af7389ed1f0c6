"""Naming measurements, and the values that they can take."""

from collections.abc import Mapping
from math import inf
from typing import Any

SHARE = (0.0, 1.0)  # an accuracy, or any other share
COSINE = (-1.0, 1.0)  # or a correlation
R2 = (-inf, 1.0)  # on held-out data, or of a fit that is not least squares
SIZE = (0.0, inf)  # an error, a norm or a count
ANY = (-inf, inf)


def bounded(bounds: tuple[float, float], *patterns: str) -> dict[str, tuple[float, float]]:
    """A part of an experiment's `BOUNDS`."""
    return dict.fromkeys(patterns, bounds)


def within(prefix: object, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in values.items()}
