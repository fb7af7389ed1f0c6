"""Square boards: Othello positions, and where a grid's cells lie in an embedding."""

from math import isqrt

import numpy as np
from jaxtyping import Bool, Float, Int
from matplotlib.image import AxesImage
from matplotlib.patches import Circle, Rectangle

from toys.plotting.panels import Panel
from toys.plotting.style import COLOURS, GREYS
from toys.worlds.othello.boards import BLACK, WHITE


def label_squares(panel: Panel, side: int) -> None:
    """Letters for columns and digits for rows, as in tournament notation."""
    panel.axes.set_xticks(range(side), "abcdefgh"[:side])
    panel.axes.set_yticks(range(side), map(str, range(1, side + 1)))
    panel.axes.tick_params(length=0, pad=2)


def othello_board(
    panel: Panel,
    colours: Int[np.ndarray, " squares"],
    legal: Bool[np.ndarray, " squares"],
    probabilities: Float[np.ndarray, " squares"],
    *,
    changed: Bool[np.ndarray, " squares"],
    most: float,
    changed_label: str = "Edited square",
) -> AxesImage:
    """Discs and legal moves, over squares shaded by a model's probability of playing there."""
    axes, side, squares = panel.axes, isqrt(len(colours)), range(len(colours))
    panel.note("probability", squares, probabilities)
    panel.note("disc (1 white, 2 black)", squares, colours)
    panel.note("legal", squares, legal.astype(int))
    image = axes.imshow(probabilities.reshape(side, side), "Blues", vmin=0, vmax=most)
    axes.hlines(lines := np.arange(side + 1) - 0.5, lines[0], lines[-1], GREYS[1], linewidth=0.5)
    axes.vlines(lines, lines[0], lines[-1], GREYS[1], linewidth=0.5)
    axes.spines[:].set(visible=True, color=GREYS[1])
    label_squares(panel, side)
    rows, columns = np.divmod(squares, side)
    for colour, face in ((WHITE, "white"), (BLACK, "black")):
        for square in np.flatnonzero(colours == colour):
            disc = Circle((columns[square], rows[square]), 0.36, facecolor=face, edgecolor="black")
            axes.add_patch(disc).set_linewidth(0.6)
    for square in np.flatnonzero(changed):
        corner = columns[square] - 0.5, rows[square] - 0.5
        outline = Rectangle(corner, 1, 1, fill=False, edgecolor=COLOURS[1], zorder=3)
        axes.add_patch(outline).set(linewidth=1.4, clip_on=False, label=changed_label)
    look = {"color": COLOURS[4], "markeredgecolor": "black", "markeredgewidth": 0.4}
    axes.plot(columns[legal], rows[legal], "D", label="Legal on this board", **look)  # type: ignore[arg-type]
    return image


def mesh(panel: Panel, points: Float[np.ndarray, "cells 2"]) -> None:
    """A grid's cells, joined along its rows and columns. Cells that are NaN are left out."""
    side = isqrt(len(points))
    grid = points.reshape(side, side, 2)
    for label, lines in (("Same row", grid), ("Same column", grid.swapaxes(0, 1))):
        colour, _, dash = panel.chart.look(label, "ours")
        for line in lines:
            panel.axes.plot(*line.T, color=colour, linestyle=dash, linewidth=0.7, label=label)
    panel.note("cells, row by row", *points.T)
    panel.axes.plot(*points.T, ".", color="black")
    panel.axes.set(xticks=[], yticks=[], box_aspect=1)
    panel.axes.spines[:].set_visible(False)
