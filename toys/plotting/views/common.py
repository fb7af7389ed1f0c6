"""What the views share: a chart or a user's axes, and picking one example out of a batch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import softmax

from toys.errors import InputError
from toys.plotting.charts import Chart
from toys.plotting.style import house_style
from toys.plotting.venues import Page


class View:
    """A chart of one panel, drawn on a figure of its own or into the axes given."""

    def __init__(self, ax: Any, width: float) -> None:
        self._axes, self._page = [] if ax is None else given_axes(ax, 1), Page(width)

    @contextmanager
    def chart(self, **options: Any) -> Iterator[Chart]:
        """Draw inside this. Afterwards, `figure` is finished."""
        with house_style(self._page, into=self._axes):
            chart = Chart("view", "", **options)
            yield chart
        if self._axes:
            chart.finish_in_users_axes()
            self.figure = cast(Figure, self._axes[0].get_figure(root=True))
        else:
            self.figure = chart.finish()
            chart.figure.hand_over()


def given_axes(ax: Any, panels: int) -> list[Axes]:
    """A user's `ax` as a list."""
    axes = [*np.ravel(ax)]
    if len(axes) != panels or not all(isinstance(each, Axes) for each in axes):
        wanted = f"one for each of the {panels} panels" if panels > 1 else "and only one"
        raise InputError(f"ax must hold matplotlib Axes, {wanted}.")
    return axes


def one_example(values: Any, axes: int, index: int, what: str) -> np.ndarray:
    """An array of so many axes: as it is, or else one row of a batch of them."""
    array = np.asarray(values)
    if array.ndim not in (axes, axes + 1):
        raise InputError(f"{what} must have {axes + 1} axes with the batch, not {array.shape}.")
    return array if array.ndim == axes else pick(array, index, f"examples in {what.lower()}")


def pick(array: np.ndarray, index: int, what: str) -> np.ndarray:
    """One row, with a plain error if there is none."""
    if not -len(array) <= index < len(array):
        raise InputError(f"There are {len(array)} {what}, so there is no number {index}.")
    return np.asarray(array[index])


def sequence_of(world: Any, given: Any, field: str, index: int) -> Int[np.ndarray, " time"]:
    """One sequence's tokens, from a sample, from tokens, or from the world's own notation."""
    given = given[field] if isinstance(given, Mapping) else given
    is_text = np.asarray(given).dtype.kind == "U"
    if is_text and np.ndim(given) == 2:  # a decoded batch
        given = one_example(given, 1, index, "Tokens")
    tokens = one_example(world.encode(given) if is_text else given, 1, index, "Tokens")
    world.decode(tokens)  # which refuses another world's
    return tokens


def last_position(tokens: np.ndarray, padding: int, position: int | None) -> int:
    """A position from 0. By default, that of the last token before any padding at the end."""
    if not (real := np.flatnonzero(tokens != padding)).size:
        raise InputError("The sequence has no tokens.")
    every = np.arange(len(tokens))
    return int(real[-1] if position is None else pick(every, position, "positions"))


def next_token(
    logits: Any, index: int, position: int, size: int, *, or_more: bool = False
) -> Float[np.ndarray, " size"]:
    """The distribution of the token after a position, from logits for `size` tokens."""
    row = pick(one_example(logits, 2, index, "Logits"), position, "positions in the logits")
    if len(row) < size or (len(row) > size and not or_more):
        raise InputError(f"This world has {size} tokens, but the logits have {len(row)}.")
    return np.asarray(softmax(row.astype(float))[:size])


def attention_from(
    pattern: Any, index: int, head: int | None, position: int
) -> Float[np.ndarray, " keys"]:
    """What one position attends to, in one head or on average."""
    heads = one_pattern(pattern, index)
    queries = heads.mean(0) if head is None else pick(heads, head, "heads")
    return pick(queries, position, "positions in the attention")[: position + 1]


def one_pattern(pattern: Any, index: int) -> Float[np.ndarray, "heads queries keys"]:
    """One example's attention, from a `hook_pattern` or from what `observe` read of one."""
    if isinstance(pattern, Mapping):
        found = [value for name, value in pattern.items() if name.endswith("hook_pattern")]
        if len(found) != 1:
            raise InputError(f"Give one block's hook_pattern. These activations hold {len(found)}.")
        (pattern,) = found
    heads = one_example(pattern, 3, index, "Attention")
    return heads[..., -heads.shape[1] :]  # a prefix's keys come first
