"""A figure with its caption and its data, which come from the same calls and cannot disagree."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from math import inf
from string import ascii_lowercase
from typing import Any, Literal

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Text

from toys.errors import InputError
from toys.plotting.layout import Layout, fit
from toys.plotting.panels import Measurements, Panel, Quantity, Series
from toys.plotting.spreadsheets import as_csv

COLUMNS = ("panel", "series", "x", "y", "low", "high")


class StyledFigure(Figure):
    """Keeps the style that it was made in when it is saved, and shows itself in a notebook."""

    def __init__(self) -> None:
        super().__init__()
        self._style: Any = {
            k: matplotlib.rcParams[k] for k in matplotlib.rcParams if k != "backend"
        }
        FigureCanvasAgg(self)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(self._style):
            super().savefig(*arguments, **options)

    def allow_maths(self) -> None:
        """Typeset `$...$` in any text that is set from now on. Today's text stays as it looks."""
        self._style["text.parse_math"] = True
        for text in self.findobj(Text):
            text.set(text=text.get_text().replace("$", r"\$"), parse_math=True)
        for axis in (each for axes in self.axes for each in (axes.xaxis, axes.yaxis)):
            labels = [label.get_text() for label in axis.get_ticklabels()]
            if any("$" in label for label in labels):
                axis.set_ticks(axis.get_ticklocs(), [each.replace("$", r"\$") for each in labels])

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png", dpi=130)
        return content.getvalue()


class Chart(Series):
    """One figure at the style's width, with up to `columns` panels in a row.

    Panels wrap on a narrow page, so a caption names them "(a)", "(b)" and so on, which letters
    them. `height` is the most that a panel may have, in inches. Given a run's results as `data`,
    its panels take metrics in place of arrays. `legend` is the number of columns in the legend.
    """

    def __init__(
        self,
        name: str,
        caption: str,
        data: Measurements | None = None,
        *,
        columns: int = 1,
        height: float | None = None,
        share_rows: bool = False,
        legend: int | None = None,
    ) -> None:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"The chart name {name!r} may hold only letters, digits, . _ and -.")
        super().__init__(data)
        self.name, self.caption = name, caption
        self.figure = StyledFigure()
        self._layout, self._finished = Layout(columns, height), False
        if share_rows:
            self.share_rows()
        if legend:
            self.legend(legend)

    def panel(
        self,
        title: str = "",
        *,
        x: str = "",
        y: str | Quantity = "",
        bounds: tuple[float, float] = (-inf, inf),
        limits: tuple[float, float] | None = None,
    ) -> Panel:
        """Add a panel. No interval leaves `bounds`, and `limits` fix the y axis.

        A metric as `y` gives its label and its bounds.
        """
        if not isinstance(y, str):
            bounds, y = y.bounds, y.label
        panels = self._layout.panels
        letter = f"({ascii_lowercase[len(panels) % 26]}) " if "(a" in self.caption else ""
        panels.append(self.figure.add_subplot())
        panels[-1].set(title=(letter + title).strip(), xlabel=x, ylabel=y)
        if limits:
            panels[-1].set_ylim(limits)
        return Panel(self, panels[-1], title or y, bounds)

    def heatmaps(
        self,
        matrices: Mapping[str, Float[np.ndarray, "rows columns"]],
        limits: tuple[float, float],
        bar: str,
        *,
        x: str = "",
        y: str = "",
        aspect: Literal["auto", "equal"] = "equal",
        ticks: Sequence[str] | None = None,
    ) -> list[Panel]:
        """A panel for each title's matrix, and one colour bar. `ticks` name rows and columns."""
        panels = [self.panel(title, x=x, y=y) for title in matrices]
        for panel, matrix in zip(panels, matrices.values(), strict=True):
            self.colour_bar(panel.heatmap(matrix, limits, aspect), bar)
            if ticks is not None:
                panel.axes.set_xticks(range(len(ticks)), ticks)
                panel.axes.set_yticks(range(len(ticks)), ticks)
        return panels

    def share_rows(self) -> None:
        """Give each row of panels one y axis."""
        self._layout.shared_y = True

    def legend(self, columns: int = 4) -> None:
        """One legend under the panels. A label has the same look in all of them."""
        self._layout.legend_columns = columns

    def colour_bar(self, image: AxesImage, label: str) -> None:
        """One colour bar beside the panels."""
        self._layout.colour_bar = image, label

    def finish(self) -> Figure:
        """Lay the panels out, once they are all drawn."""
        if not self._finished:
            self._finished = True
            if flaws := fit(self.figure, self._layout):
                warnings.warn(f"In the figure {self.name}, {flaws[0]}. Widen it.", stacklevel=1)
        return self.figure

    def render(self, suffix: str) -> bytes:
        """The figure as a pdf, png or svg file."""
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(suffix)
        content = io.BytesIO()
        self.finish().set_layout_engine("none")  # every format gets the layout that was checked
        self.figure.savefig(content, format=suffix, metadata=undated)
        return content.getvalue()

    def csv(self) -> str:
        """Every point that was drawn, with its interval."""
        lines = as_csv(COLUMNS, self.rows, digits=6).splitlines(keepends=True)
        return "".join(dict.fromkeys(lines))
