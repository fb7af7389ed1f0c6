"""Pictures that a report's reader steps through, as small SVG drawings made of numbers alone."""

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from toys.plotting.style import COLOURS

_DISCS = {1: "#fff", 2: "#111"}  # white and black, as `othello_boards` numbers them


class Frame(NamedTuple):
    """One step of a replay: a line of text, and pictures in SVG."""

    text: str
    pictures: tuple[str, ...]  # an SVG document for each of the replay's labels


class Replay(NamedTuple):
    """A game or a rollout that a report's reader can step through."""

    title: str
    caption: str
    labels: tuple[str, ...]
    frames: Sequence[Frame]


def board_picture(
    discs: Int[np.ndarray, " squares"],
    probabilities: Float[np.ndarray, " squares"],
    played: int,
    misread: Bool[np.ndarray, " squares"] | None = None,
) -> str:
    """An Othello board as SVG. A diamond's area is the probability of playing there next."""
    side = isqrt(len(discs))
    rules = "".join(f"M0 {i}H{side}M{i} 0V{side}" for i in range(side + 1))
    parts = [f'<path d="M0 0H{side}V{side}H0z" fill="#dfeee4"/>', _line(rules, "#8fa896", 0.03)]
    for square, (disc, probability) in enumerate(zip(discs, probabilities, strict=True)):
        x, y = _centre(side, square)
        if disc in _DISCS:
            parts.append(_circle(x, y, 0.38, _DISCS[disc], "#111"))
        if probability > 0.005:
            r = round(0.48 * float(probability) ** 0.5, 2)
            diamond = f"M{x - r:.2f} {y}l{r} -{r}l{r} {r}l-{r} {r}z"
            parts.append(f'<path d="{diamond}" fill="{COLOURS[0]}"/>')
        if misread is not None and misread[square]:
            parts.append(_line(f"M{x - 0.45:.2f} {y - 0.45:.2f}h.9v.9h-.9z", COLOURS[1], 0.09))
    return _document(side, [*parts, _circle(*_centre(side, played), 0.1, COLOURS[4], "none")])


def maze_picture(
    side: int,
    ends: Int[np.ndarray, "edges 2"],
    truly_open: Bool[np.ndarray, " edges"],
    shown_open: Bool[np.ndarray, " edges"],
    route: Int[np.ndarray, " steps"],
    *,
    target: int,
) -> str:
    """A maze and a route as SVG, with the walls that are shown wrongly marked."""

    def walls(chosen: np.ndarray) -> str:
        return "".join(
            f"M{b % side} {b // side}{'v' if b - a == 1 else 'h'}1" for a, b in ends[chosen]
        )

    steps = "L".join("{} {}".format(*_centre(side, cell)) for cell in route)
    parts = [
        _line(f"M0 0H{side}V{side}H0z{walls(~shown_open & ~truly_open)}", "#111", 0.06),
        _line(walls(~shown_open & truly_open), COLOURS[1], 0.08),
        _line(walls(shown_open & ~truly_open), "#707070", 0.05, 'stroke-dasharray=".02 .12"'),
        _circle(*_centre(side, target), 0.25, "none", "#111"),
    ]
    if len(route):
        parts.append(_line(f"M{steps}", COLOURS[0], 0.1))
        parts.append(_circle(*_centre(side, route[-1]), 0.16, COLOURS[0], "none"))
    return _document(side, parts)


def _centre(side: int, cell: int) -> tuple[float, float]:
    return int(cell) % side + 0.5, int(cell) // side + 0.5


def _line(path: str, colour: str, width: float, more: str = "") -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" {more}/>'


def _circle(x: float, y: float, radius: float, fill: str, stroke: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{fill}" stroke="{stroke}"/>'


def _document(side: int, parts: list[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-.1 -.1 {side}.2 {side}.2" '
        f'stroke-width=".04" stroke-linecap="round" stroke-linejoin="round">{"".join(parts)}</svg>'
    )
