"""Naming measurements."""

from collections.abc import Mapping
from typing import Any

SHARE = (0.0, 1.0)  # the bounds of an accuracy, or of any other share


def within(prefix: object, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in values.items()}
