"""A maze, with what a model predicts, holds or attends to in it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Int
from matplotlib.figure import Figure

from toys.errors import InputError
from toys.plotting import mazes as drawing
from toys.plotting.views import common
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.lattice import NOWHERE
from toys.worlds.maze.words import FIRST_CELL, Token


def show_maze(
    world: Mazes,
    mazes: Any,
    *,
    index: int = 0,
    position: int | None = None,
    logits: Any = None,
    reading: Any = None,
    attention: Any = None,
    head: int | None = None,
    rollout: Any = None,
    ax: Any = None,
) -> Figure:
    """A maze with its origin, target and path, at a position in its tokens: by default, the last.

    `mazes` is a sample, tokens, or maze-dataset's text. `index` picks the maze from it and from
    every other array. Cells are shaded by the next token's probability under `logits`. Or edges
    and cells are shaded by the `attention` that a head pays to them; without a `head`, by the mean
    of all. With a probe's `reading`, the walls are those that it finds, with its mistakes marked.
    `rollout` is the tokens that `model.greedy` wrote.
    """
    if logits is not None and attention is not None:
        raise InputError("Cells are shaded by logits or by attention. Give one of them.")
    tokens, lattice = common.sequence_of(world, mazes, "prompts", index), world.lattice
    position = common.last_position(tokens, Token.PADDING, position)
    edge_at = _edges(world, tokens)
    layout = np.isin(range(len(lattice.ends)), edge_at)
    view = common.View(ax, 3.2)
    with view.chart(legend=2) as chart:
        panel = chart.panel()
        if logits is not None:
            size = len(world.vocabulary)  # a checkpoint may know a larger grid's cells too
            shade = common.next_token(logits, index, position, size, or_more=True)[FIRST_CELL:]
            image = drawing.shade_cells(panel, lattice, shade, shade.max())
            chart.colour_bar(image, "Probability of the next cell")
        if attention is not None:
            paid = common.attention_from(attention, index, head, position)
            listed, seen = edge_at[: position + 1], tokens[: position + 1]
            edges = np.bincount(listed + 1, paid, len(layout) + 1)[1:]
            cells = np.bincount(seen, paid * (listed == NOWHERE), len(world.vocabulary))[
                FIRST_CELL:
            ]
            most = max(edges.max(), cells.max())
            drawing.shade_cells(panel, lattice, cells, most)
            chart.colour_bar(drawing.shade_edges(panel, lattice, edges, most), "Attention")
        if reading is None:
            drawing.draw_maze(panel, lattice, layout)
        else:
            rows = common.one_example(reading, 3, index, "A reading")
            if rows.shape[1:] != (len(layout), 2):
                raise InputError(
                    f"A reading is [time, {len(layout)} edges, 2 classes], not {rows.shape}."
                )
            read = common.pick(rows, position, "positions in the reading")
            drawing.draw_decoded(panel, lattice, layout, read[:, 1])
        if isinstance(mazes, Mapping) and "path" in mazes:
            path = common.one_example(mazes["path"], 1, index, "Paths")
            drawing.draw_route(panel, lattice, path, "Shortest path", "control")
        route = _cells_after(tokens[: position + 1], Token.PATH_START)
        if rollout is not None:
            written = common.one_example(rollout, 1, index, "A rollout")
            route = _cells_after(
                np.append(tokens[tokens != Token.PADDING], written), Token.PATH_START
            )
        if route.size:
            drawing.draw_route(
                panel, lattice, route, "Path so far" if rollout is None else "Rollout"
            )
        ends = [_cells_after(tokens, start) for start in (Token.ORIGIN_START, Token.TARGET_START)]
        if all(each.size for each in ends):
            drawing.draw_ends(panel, lattice, np.concatenate(ends))
    return view.figure


def _edges(world: Mazes, tokens: np.ndarray) -> Int[np.ndarray, " time"]:
    """The edge that each token helps to list, or NOWHERE."""
    found = np.full(len(tokens), NOWHERE)
    for at in 1 + np.flatnonzero(tokens[1:-1] == Token.CONNECTOR):
        cells = tokens[[at - 1, at + 1]] - FIRST_CELL
        if (cells < 0).any() or (edge := world.lattice.edge_between[*cells]) == NOWHERE:
            raise InputError(f"{' '.join(world.decode(tokens[at - 1 : at + 2]))} is not an edge.")
        found[at - 1 : at + 3] = edge
    return found


def _cells_after(tokens: np.ndarray, marker: Token) -> Int[np.ndarray, " cells"]:
    """The unbroken run of cells that follows a marker, not counting padding."""
    tokens = tokens[tokens != Token.PADDING]
    rest = tokens[np.argmax(tokens == marker) + 1 :] if marker in tokens else tokens[:0]
    return np.asarray(rest[np.logical_and.accumulate(rest >= FIRST_CELL)] - FIRST_CELL)
