"""A checked grid of requests, and its spelling on the command line."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from toys.errors import InputError
from toys.runs.loading.request import Request
from toys.runs.settings import MISPLACED_COMMA, as_text, flatten

MAX_CELLS = 1000
_ITEM = re.compile(r"(?:^|,)((?:\[[^\]]*\]|\\,|[^,])*)")


@dataclass(frozen=True)
class Grid:
    """The values of each swept setting, and a request for each cell."""

    values: dict[str, list[Any]]
    requests: list[Request]  # the last key varies fastest

    @property
    def fixed(self) -> dict[str, Any]:
        """The other settings that differ from the preset's."""
        return {k: v for k, v in self.requests[0].changes.items() if k not in self.values}

    def point(self, request: Request) -> dict[str, Any]:
        settings = flatten(request.settings)
        return {key: settings[key] for key in self.values}


def make_grid(axes: Mapping[str, Any], request_for: Callable[[dict[str, Any]], Request]) -> Grid:
    """Make and check every cell's request, before any is run."""
    given = {key: _as_list(values) for key, values in axes.items()}
    requests = [request_for(point) for point in points(given)]
    settings, values = [flatten(request.settings) for request in requests], {}
    for key, typed in given.items():
        values[key] = list({repr(each[key]): each[key] for each in settings}.values())
        if len(values[key]) < len(typed):
            raise InputError(f"The values of {key} repeat: {', '.join(map(as_text, typed))}.")
    return Grid(values, requests)


def points(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination of the swept values, with the last setting varying fastest."""
    if not axes:
        raise InputError("A sweep needs a setting with its values, such as model.width=48,64,128.")
    if not 1 <= (count := prod(map(len, axes.values()))) <= MAX_CELLS:
        raise InputError(f"A sweep has from 1 to {MAX_CELLS:,} cells, not {count:,}.")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def split_values(text: str) -> list[str]:
    r"""Commas part the values, except inside [brackets] or written as `\,`."""
    if MISPLACED_COMMA.search(text):
        raise InputError(f"In {text}, write a decimal point, not a comma, and 1000 or 1_000.")
    return [item.strip().replace(r"\,", ",") for item in _ITEM.findall(text)]


def join_values(values: Iterable[Any]) -> str:
    """The values as the command line takes them. It is the inverse of `split_values`."""
    return ",".join(
        f"[{','.join(map(as_text, value))}]"
        if isinstance(value, list)
        else as_text(value).replace(",", r"\,")
        for value in values
    )


def describe_point(point: Mapping[str, Any]) -> str:
    """A cell's settings as KEY=VALUE words."""
    return " ".join(f"{key}={as_text(value)}" for key, value in point.items())


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, str):
        return split_values(values)
    return list(values) if isinstance(values, Iterable) else [values]
