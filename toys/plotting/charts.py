"""A figure with its caption and its data, which come from the same calls and cannot disagree."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from math import inf
from string import ascii_lowercase
from typing import Any, Literal

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from toys.errors import InputError, did_you_mean
from toys.plotting import restyling
from toys.plotting.captions import relettered
from toys.plotting.choices import Choices, Look
from toys.plotting.figures import StyledAxes, StyledFigure, styled
from toys.plotting.layout import Layout, fit, legend_entries
from toys.plotting.panels import Panel
from toys.plotting.series import Measurements, Quantity, Series
from toys.plotting.spreadsheets import as_csv
from toys.plotting.style import DRAWING, Drawing, house_style
from toys.plotting.venues import page_for

COLUMNS = ("panel", "series", "x", "y", "low", "high")


class Chart(Series):
    """One figure at the style's width, with up to `columns` panels in a row.

    Panels wrap on a narrow page, so a caption names them "(a)", "(b)" and so on, which letters
    them. `height` is the most that a panel may have, in inches. Given a run's results as `data`,
    its panels take metrics in place of arrays. `legend` is the number of columns in the legend.
    `venue` and `width` are for a chart outside an experiment. Inside one, the command sets them.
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
        venue: str | None = None,
        width: str | float | None = None,
    ) -> None:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"The chart name {name!r} may hold only letters, digits, . _ and -.")
        drawing = DRAWING.get()
        choices, into = drawing or Drawing(Choices(), ())
        super().__init__(data, choices.look_of(name))
        self.name, self.caption = name, caption
        with nullcontext() if drawing else house_style(page_for(venue, width)):
            self.figure = StyledFigure()
        if not drawing:
            matplotlib.rcParams["pdf.fonttype"] = 42  # PdfPages embeds fonts outside any style
        self._into = into if choices.wants(name) else ()
        self._layout = Layout(columns, height, total_height=self.choices.height)
        self._titles: list[str] = []
        self._names: dict[str, list[str]] | None = None
        self._finished = False
        if share_rows:
            self.share_rows()
        if legend:
            self.legend(legend)

    @styled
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
        self._titles.append(title)
        place = self._place(len(self._titles) - 1)
        if place is not None and place < len(self._into):
            axes = self._into[place]
        else:
            axes = self.figure.add_subplot(axes_class=StyledAxes)
        self._layout.panels.append(axes)
        axes.set(title=title, xlabel=x, ylabel=y)
        if limits:
            axes.set_ylim(limits)
        return Panel(self, axes, title or y, bounds, shown=place is not None)

    def _names_of(self, index: int) -> tuple[str, str]:
        """What a user may call a panel: its letter, or its title."""
        return _letter(index), restyling.plain(self._titles[index])

    def _place(self, index: int) -> int | None:
        """Where a panel comes among the chosen ones, or None if it is left out."""
        chosen = self.choices.panels
        places = (i for i, name in enumerate(chosen) if name in self._names_of(index))
        return next(places, None) if chosen else index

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

    @styled
    def apply_choices(self) -> Mapping[str, list[str]]:
        """Restyle the drawn panels, once. Gives the names that each kind of choice could use."""
        if self._names is not None:
            return self._names
        layout, renamed = self._layout, restyling.Renamer(self.choices.labels)
        every = range(len(layout.panels))
        places = {i: place for i in every if (place := self._place(i)) is not None}
        kept = sorted(places, key=places.__getitem__)
        lettered = "(a" in self.caption and not (self.choices.panels and len(kept) == 1)
        series = [*self.labels]
        for place, index in enumerate(kept):
            axes = layout.panels[index]
            series += restyling.restyle_series(axes, self.choices)
            restyling.rename(axes, renamed)
            letter = f"({_letter(place)}) " if lettered and not self._into else ""
            axes.set_title((letter + renamed(axes.get_title())).strip())
        layout.keep(kept)
        for axes, index in zip(layout.panels, kept, strict=True):
            restyling.set_limits(axes, self.choices, self._names_of(index))
        if self.choices.panels:
            letters = {_letter(old): _letter(new) * lettered for new, old in enumerate(kept)}
            self.caption = relettered(self.caption, letters)
        if layout.colour_bar:
            layout.colour_bar = layout.colour_bar[0], renamed(layout.colour_bar[1])
        layout.order = [*map(restyling.Renamer(self.choices.labels), self.choices.order)]
        in_data = restyling.Renamer(self.choices.labels)
        rows = self.rows or [row for axes in layout.panels for row in _points_in(axes)]
        self.rows = [
            (*(in_data(x) if isinstance(x, str) else x for x in row[:3]), *row[3:])
            for row in rows
            if row[1] not in self.choices.drop
        ]
        panels = [name for index in every for name in self._names_of(index) if name]
        self._names = {"panel": panels, "series": series, "label": [*renamed.seen, *series]}
        return self._names

    @property
    def panel_count(self) -> int:
        """How many panels it has, or has left once the choices are applied."""
        return len(self._layout.panels)

    @styled
    def finish(self) -> Figure:
        """Lay the panels out, once they are all drawn."""
        if not self._finished:
            self._finished = True
            self.apply_choices()
            if flaws := fit(self.figure, self._layout):
                advice = "Widen it" + (", or make it taller" if self.choices.height else "")
                warnings.warn(f"In the figure {self.name}, {flaws[0]}. {advice}.", stacklevel=1)
        return self.figure

    def finish_in_users_axes(self) -> None:
        """Add a legend and a colour bar to the axes that were given. Their layout is the user's."""
        layout = self._layout
        if layout.legend_columns and (entries := legend_entries(layout)):
            axes, place = layout.panels[-1], dict[str, Any]()
            if axes.get_aspect() != "auto" and not axes.get_xlabel():  # a picture fills its axes
                place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.08), "ncols": 2}
            axes.legend(entries.values(), entries, frameon=False, **place)
        if layout.colour_bar:
            image, label = layout.colour_bar
            layout.panels[-1].figure.colorbar(image, ax=layout.panels, label=label)

    def _repr_png_(self) -> bytes:
        return self.render("png")

    def render(self, suffix: str) -> bytes:
        """The figure as a pdf, png or svg file."""
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(suffix)
        content = io.BytesIO()
        self.finish().set_layout_engine("none")  # every format gets the layout that was checked
        self.figure.savefig(content, format=suffix, metadata=undated)
        return content.getvalue()

    def csv(self) -> str:
        """Every point that was drawn, with its interval."""
        self.apply_choices()
        lines = as_csv(COLUMNS, self.rows, digits=6).splitlines(keepends=True)
        return "".join(dict.fromkeys(lines))


def _letter(index: int) -> str:
    return ascii_lowercase[index % 26]


def _points_in(axes: Axes) -> Iterator[tuple[Any, ...]]:
    """The data of a panel that was drawn by matplotlib's own calls alone."""
    drawn: list[tuple[Any, Any]] = [(line, line.get_xydata()) for line in axes.lines]
    drawn += [(c, c.get_offsets()) for c in axes.collections if isinstance(c, PathCollection)]
    for index, (artist, points) in enumerate(drawn):
        label = str(artist.get_label())
        label = f"series {index}" if label.startswith("_") else restyling.plain(label)
        yield from ((axes.get_title(), label, x, y, None, None) for x, y in np.asarray(points))


def refuse_wrong_names(charts: Iterable[Chart], choices: Choices) -> None:
    """Every name among the choices must be that of a figure, or of something in one.

    One file may serve several figures, so its names need not all be in those that are drawn now.
    """
    charts = list(charts)
    _require("figure", [*choices.figure, *choices.only], [chart.name for chart in charts])
    scopes: list[tuple[Look, list[Chart]]] = [(choices, charts)]
    scopes += [
        (look, [chart for chart in charts if chart.name == name])
        for name, look in choices.only.items()
        if choices.wants(name)
    ]
    for look, scope in scopes:
        named = {
            "panel": [*look.panels, *filter(None, [*look.xlim, *look.ylim, *look.clim])],
            "series": [*look.drop, *look.order, *look.colours],
            "label": [*map(restyling.plain, look.labels)],
        }
        for kind, names in named.items():
            among = [c for c in scope if choices.wants(c.name) or (names and kind != "panel")]
            _require(kind, names, [name for c in among for name in c.apply_choices()[kind]])


def _require(kind: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            nearest = did_you_mean(name, known)
            choices = ", ".join(map(repr, dict.fromkeys(known))) or "none"
            hint = nearest if "Did you" in nearest else ""
            raise InputError(f"There is no {kind} {name!r}.{hint} The names are: {choices}.")
