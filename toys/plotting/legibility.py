"""Where a laid-out figure's text lies, and whether any of it is cut off or written over."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox


def tick_labels(axis: Axis) -> list[Text]:
    """The tick labels that are drawn. An axis also keeps ticks beyond its limits."""
    low, high = sorted(axis.get_view_interval())
    slack = 1e-9 * (high - low)
    axis.get_majorticklabels()  # brings the ticks up to date
    ticks = axis.get_major_ticks()
    inside = (tick.label1 for tick in ticks if low - slack <= tick.get_loc() <= high + slack)
    return [label for label in inside if _shown(label) and axis.axes.axison]


def collisions(texts: list[Text], gap: float = 0.0) -> Iterator[tuple[Text, Text]]:
    """The pairs of texts that come closer than `gap` points."""
    boxes = [(text, _outline(text, gap)) for text in texts]
    bounds = [Bbox([np.min(p.vertices, 0), np.max(p.vertices, 0)]) for _, p in boxes]
    for i, j in combinations(range(len(boxes)), 2):
        if bounds[i].overlaps(bounds[j]) and boxes[i][1].intersects_path(boxes[j][1]):
            yield boxes[i][0], boxes[j][0]


def flaws(figure: Figure) -> list[str]:
    """A sentence for each text of a figure that is cut off or overlaps another."""
    texts, page = list(_texts(figure)), figure.bbox.padded(0.1)
    found = [
        f"{text.get_text()!r} is cut off"
        for text in texts
        if page.count_contains(text.get_window_extent().corners()) < 4
    ]
    # A legend places its own texts only when it is drawn, and never over each other.
    for legend in figure.legends:
        if page.count_contains(legend.get_window_extent().corners()) < 4:
            found.append("the legend is cut off")
    return found + [f"{a.get_text()!r} overlaps {b.get_text()!r}" for a, b in collisions(texts)]


def _texts(figure: Figure) -> Iterator[Text]:
    for axes in figure.axes:
        yield from filter(_shown, [axes.title, *axes.texts])
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            yield from filter(_shown, [*tick_labels(axis), axis.label, axis.offsetText])


def _shown(text: Text) -> bool:
    return text.get_visible() and bool(text.get_text().strip())


def _outline(text: Text, gap: float) -> Path:
    """A slanted label's own rectangle, which is much smaller than its upright bounds."""
    angle, bounds = text.get_rotation(), text.get_window_extent()
    size = np.array(bounds.size)
    if angle % 90:
        text.set_rotation(0)
        size = np.array(text.get_window_extent().size)
        text.set_rotation(angle)
    size = size + gap * text.figure.dpi / 72
    place = Affine2D().translate(-0.5, -0.5).scale(*size).rotate_deg(angle if angle % 90 else 0)
    return Path.unit_rectangle().transformed(place.translate(*np.mean(bounds.get_points(), 0)))
