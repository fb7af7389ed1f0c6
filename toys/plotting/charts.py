"""A figure with its caption and its data, which come from the same calls and cannot disagree."""

import io
import re
import warnings
from math import inf
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Text

from toys.errors import InputError
from toys.plotting.layout import Layout, fit
from toys.plotting.panels import Drawn, Panel, Role
from toys.plotting.spreadsheets import as_csv
from toys.plotting.style import COLOURS, GREYS, MARKERS

_COLUMNS = ("panel", "series", "x", "y", "low", "high")
_DASHES = ("-", "--", "-.", ":")
_CONTROL_MARKERS = ("x", "<", ">", "p")  # none that an error bar would hide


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


class Chart:
    """One figure at the style's width, with up to `columns` panels in a row.

    Panels wrap on a narrow page, so a caption names them "(a)", "(b)" and so on, which letters
    them. `height` is the most that a panel may have, in inches.
    """

    def __init__(
        self, name: str, caption: str, *, columns: int = 1, height: float | None = None
    ) -> None:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"The chart name {name!r} may hold only letters, digits, . _ and -.")
        self.name, self.caption = name, caption
        self.figure = StyledFigure()
        self.rows: list[tuple[Any, ...]] = []
        self.drawn: list[Drawn] = []
        self.shows_published = False
        self._layout, self._finished = Layout(columns, height), False
        self._series: dict[Role, list[str]] = {"ours": [], "control": []}

    def panel(
        self, title: str = "", *, x: str, y: str, bounds: tuple[float, float] = (-inf, inf)
    ) -> Panel:
        """The next panel. `bounds` are the values that y can take: no interval leaves them."""
        panels = self._layout.panels
        letter = f"({chr(ord('a') + len(panels) % 26)}) " * ("(a" in self.caption)
        panels.append(self.figure.add_subplot())
        panels[-1].set(title=(letter + title).strip(), xlabel=x, ylabel=y)
        return Panel(self, panels[-1], title or y, bounds)

    def share_rows(self) -> None:
        """Give each row of panels one y axis."""
        self._layout.shared_y = True

    def legend(self, columns: int = 4) -> None:
        """One legend under the panels. A label has the same look in all of them."""
        self._layout.legend_columns = columns

    def colour_bar(self, image: AxesImage, label: str) -> None:
        self._layout.colour_bar = image, label

    def finish(self) -> Figure:
        """Lay the panels out, once they are all drawn."""
        if not self._finished:
            self._finished = True
            if flaws := fit(self.figure, self._layout):
                warnings.warn(f"In the figure {self.name}, {flaws[0]}. Widen it.", stacklevel=1)
        return self.figure

    def look(self, label: str, role: Role) -> tuple[str, str, str]:
        """A series' colour, marker and dash. Controls are grey."""
        known = self._series[role]
        if label not in known:
            known.append(label)
        index = known.index(label)
        if role == "control":
            return GREYS[index % 2], _CONTROL_MARKERS[index % 4], (":", "--", "-.")[index % 3]
        return COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)], _DASHES[index % 4]

    def render(self, suffix: str) -> bytes:
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(suffix)
        content = io.BytesIO()
        self.finish().set_layout_engine("none")  # every format gets the layout that was checked
        self.figure.savefig(content, format=suffix, metadata=undated)
        return content.getvalue()

    def csv(self) -> str:
        lines = as_csv(_COLUMNS, self.rows, digits=6).splitlines(keepends=True)
        return "".join(dict.fromkeys(lines))
