"""Sheets of small images."""

import numpy as np
from jaxtyping import Bool, UInt8
from matplotlib.patches import Rectangle

from toys.plotting.panels import Panel


def draw_images(
    panel: Panel,
    pictures: UInt8[np.ndarray, "rows columns pixels pixels 3"],
    framed: Bool[np.ndarray, "rows columns"] | None = None,
    label: str = "",
) -> None:
    """Draw images in a grid.

    The chart's data is which images are framed, or else each one's mean brightness.
    """
    rows, columns, pixels = pictures.shape[:3]
    gap = max(pixels // 12, 1)
    padded = np.pad(pictures, [(0, 0), (0, 0), (gap, gap), (gap, gap), (0, 0)], constant_values=255)
    sheet = padded.swapaxes(1, 2).reshape(rows * padded.shape[2], -1, 3)
    panel.axes.imshow(sheet, extent=(-0.5, columns - 0.5, rows - 0.5, -0.5), interpolation="none")
    panel.axes.set(xticks=[], yticks=[])
    panel.axes.tick_params(length=0)
    panel.axes.spines[:].set_visible(False)
    for index, row in enumerate(pictures.mean((2, 3, 4)) / 255 if framed is None else 1 * framed):
        panel.note(f"row {index}", range(columns), row)
    for row, column in np.argwhere(framed) if framed is not None else ():
        colour = panel.chart.look(label, "ours")[0]
        corner = column - 0.45, row - 0.45
        panel.axes.add_patch(
            Rectangle(corner, 0.9, 0.9, fill=False, ec=colour, lw=1.5, label=label)
        )
