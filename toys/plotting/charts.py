"""Charts that write down every point they draw, so a figure and its CSV cannot disagree."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from toys.analysis.statistics import t_interval
from toys.plotting.style import COLOURS, GREYS, MARKERS

_COLUMNS = ("panel", "series", "x", "y", "low", "high")
_DASHES = ("-", "--", "-.", ":")
_CONTROL_MARKERS = ("x", "+", "1")
Role = Literal["ours", "control"]


class Chart:
    """One figure at the style's width. `aspect` is its height over that width."""

    def __init__(
        self, name: str, caption: str, *, rows: int = 1, columns: int = 1, aspect: float = 0.42
    ) -> None:
        self.name, self.caption = name, caption
        width = matplotlib.rcParams["figure.figsize"][0]
        self.figure = Figure(figsize=(width, width * aspect))
        self.rows: list[tuple[Any, ...]] = []
        self._grid = rows, columns
        self._series: dict[Role, list[str]] = {"ours": [], "control": []}

    def panel(
        self, title: str = "", *, x: str, y: str, bounds: tuple[float, float] = (-inf, inf)
    ) -> "Panel":
        """The next panel. `bounds` are the values that y can take: no interval leaves them."""
        used = sum(axes.get_label() == "panel" for axes in self.figure.axes)
        axes = self.figure.add_subplot(*self._grid, used + 1, label="panel")
        axes.set(title=title, xlabel=x, ylabel=y)
        return Panel(self, axes, title or y, bounds)

    def share_rows(self) -> None:
        """Give each row of panels one y axis."""
        panels, columns = self.figure.axes, self._grid[1]
        for start in range(0, len(panels), columns):
            first, *others = row = panels[start : start + columns]
            limits = [axes.get_ylim() for axes in row]
            first.set_ybound(np.min(limits), np.max(limits))
            for axes in others:
                axes.sharey(first)
                axes.set_ylabel("")
                axes.tick_params(labelleft=False)

    def legend(self, columns: int = 4) -> None:
        """One legend under the panels. A label has the same look in all of them."""
        entries: dict[str, Any] = {}
        for axes in self.figure.axes:
            handles, labels = axes.get_legend_handles_labels()
            entries.update(zip(labels, handles, strict=True))
        self.figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)

    def colour_bar(self, image: AxesImage, label: str) -> None:
        bar = self.figure.colorbar(image, ax=self.figure.axes, label=label, aspect=25, pad=0.02)
        bar.outline.set_visible(False)

    def look(self, label: str, role: Role) -> tuple[str, str, str]:
        """A series' colour, marker and dash. Controls are grey."""
        known = self._series[role]
        if label not in known:
            known.append(label)
        index = known.index(label)
        if role == "control":
            return GREYS[index % 2], _CONTROL_MARKERS[index % 3], (":", "--", "-.")[index % 3]
        return COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)], _DASHES[index % 4]

    def render(self, suffix: str) -> bytes:
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(suffix)
        content = io.BytesIO()
        self.figure.savefig(content, format=suffix, metadata=undated)
        return content.getvalue()

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(_COLUMNS)
        writer.writerows(dict.fromkeys(tuple(map(_cell, row)) for row in self.rows))
        return text.getvalue()


@dataclass
class Panel:
    """`samples` have a row per seed, and are drawn as their mean with its 95% interval."""

    chart: Chart
    axes: Axes
    name: str
    bounds: tuple[float, float]
    _categories: list[str] = field(default_factory=list)

    def curve(
        self,
        x: ArrayLike,
        samples: Float[np.ndarray, "seeds x"],
        label: str,
        role: Role = "ours",
        *,
        marked: bool = False,
    ) -> None:
        mean, low, high = self.note(label, x, *t_interval(samples, self.bounds))
        colour, marker, dash = self.chart.look(label, role)
        self.axes.plot(x, mean, color=colour, linestyle=dash, marker=marker * marked, label=label)
        self.axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        self.axes.grid(visible=True, axis="y")
        if not np.any(np.mod(x, 1)):
            self._count_along_x()

    def points(
        self,
        categories: Sequence[object],
        samples: Float[np.ndarray, "seeds categories"],
        label: str,
        role: Role = "ours",
        *,
        shift: float = 0.0,
    ) -> None:
        mean, low, high = self.note(label, categories, *t_interval(samples, self.bounds))
        colour, marker, _ = self.chart.look(label, role)
        self._marks(categories, shift, (mean, low, high), label, color=colour, marker=marker)

    def bars(
        self,
        categories: Sequence[object],
        samples: Float[np.ndarray, "seeds categories"],
        label: str,
    ) -> None:
        """Bars from zero, with a dot for each seed."""
        mean, low, high = self.note(label, categories, *t_interval(samples, self.bounds))
        colour, _, _ = self.chart.look(label, "ours")
        x = self._place(categories)
        self.axes.bar(x, mean, 0.66, color=colour, alpha=0.55, linewidth=0, label=label)
        self.axes.vlines(x, low, high, color="black", linewidth=0.8)
        self.axes.plot(x - 0.18, samples.T, ".", color=colour, markersize=3, clip_on=False)

    def level(self, samples: Float[np.ndarray, " seeds"], label: str) -> None:
        """A control that applies across the panel."""
        (mean,), (low,), (high,) = self.note(
            label, [""], *t_interval(samples[:, None], self.bounds)
        )
        colour, _, dash = self.chart.look(label, "control")
        self.axes.axhline(mean, color=colour, linestyle=dash, label=label)
        if high > low:
            self.axes.axhspan(low, high, color=colour, alpha=0.18, linewidth=0)

    def published(
        self,
        categories: Sequence[object],
        ranges: Sequence[tuple[float, float] | None],
        label: str = "Published",
        *,
        shift: float = 0.0,
    ) -> None:
        """Ranges from the paper, with None for a category that it does not report."""
        categories = [name for name, known in zip(categories, ranges, strict=True) if known]
        if not categories:
            return
        low, high = np.transpose([known for known in ranges if known])
        noted = self.note(label, categories, (low + high) / 2, *np.clip([low, high], *self.bounds))
        look = {"color": "black", "marker": "D", "markerfacecolor": "none", "markeredgewidth": 0.7}
        self._marks(categories, shift, noted, label, **look)

    def lines(self, x: ArrayLike, rows: Float[np.ndarray, "lines x"], name: str) -> None:
        """Many thin lines of one kind, such as a line per channel."""
        for index, row in enumerate(rows):
            self.note(f"{name} {index}", x, row)
        self.axes.plot(x, rows.T, color=GREYS[0], linewidth=0.4, alpha=0.45)
        self.axes.lines[-1].set_label(f"Each {name}")
        self._count_along_x()

    def scatter(
        self,
        points: Float[np.ndarray, "points 2"],
        label: str,
        role: Role = "ours",
        size: float = 2,
    ) -> None:
        self.note(label, *points.T)
        colour, marker, _ = self.chart.look(label, role)
        look: dict[str, Any] = {"markersize": size, "mew": 1.0 * (role == "control"), "alpha": 0.6}
        self.axes.plot(*points.T, marker, color=colour, label=label, **look)

    def heatmap(
        self,
        values: Float[np.ndarray, "rows columns"],
        limits: tuple[float, float],
        aspect: Literal["auto", "equal"] = "auto",
    ) -> AxesImage:
        """Limits on both sides of zero get a diverging colour map."""
        for index, row in enumerate(values):
            self.note(f"row {index}", range(len(row)), row)
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        self.axes.spines[:].set_visible(False)
        colours = "RdBu_r" if limits[0] < 0 < limits[1] else "viridis"
        return self.axes.imshow(
            values, colours, vmin=limits[0], vmax=limits[1], aspect=aspect, interpolation="nearest"
        )

    def _count_along_x(self) -> None:
        self.axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        self.axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        self.axes.grid(visible=True, axis="y")

    def note(self, series: str, x: Any, *estimate: np.ndarray) -> tuple[np.ndarray, ...]:
        """Write down y, or y with its low and high, for a chart that is drawn some other way."""
        blank = (np.full(len(estimate[0]), np.nan),) * (3 - len(estimate))
        self.chart.rows += [
            (self.name, series, *row) for row in zip(x, *estimate, *blank, strict=True)
        ]
        return estimate

    def _marks(
        self,
        categories: Sequence[object],
        shift: float,
        estimate: tuple[np.ndarray, ...],
        label: str,
        **look: Any,
    ) -> None:
        x = self._place(categories) + shift
        mean, low, high = estimate
        errors = np.abs(np.nan_to_num([mean - low, high - mean]))
        drawn = self.axes.errorbar(
            x, mean, errors, linestyle="", elinewidth=0.8, label=label, **look
        )
        drawn.lines[0].set_clip_on(False)  # a marker at zero sits on the axis

    def _place(self, categories: Sequence[object]) -> np.ndarray:
        """The positions of categories on the x axis, to which new ones are added."""
        names = [str(category) for category in categories]
        self._categories += [name for name in names if name not in self._categories]
        self.axes.set_xticks(range(len(self._categories)), self._categories)
        self.axes.set_xlim(-0.6, len(self._categories) - 0.4)
        self.axes.grid(visible=True, axis="y")
        return np.array([self._categories.index(name) for name in names])


def _cell(value: Any) -> str:
    if isinstance(value, str):
        text = value.replace("\n", " ")
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text  # not a formula
    if isinstance(value, int | np.integer):
        return str(value)
    return "" if np.isnan(value) else f"{value:.6g}"
