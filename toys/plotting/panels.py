"""The kinds of series that a panel can hold. Each writes down every point that it draws."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from toys.errors import InputError
from toys.plotting.figures import styled
from toys.plotting.restyling import in_legend, plain
from toys.plotting.series import Drawn, Role, Samples, Series
from toys.plotting.style import GREYS
from toys.statistics import t_interval


@dataclass
class Panel:
    """`samples` have a row per seed, and are drawn as their mean with its 95% interval."""

    chart: Series
    axes: Axes
    name: str
    bounds: tuple[float, float]
    _categories: list[str] = field(default_factory=list)
    shown: bool = True  # false if the user left it out

    @property
    def figure(self) -> Any:
        return self.axes.figure

    def curve(
        self,
        x: ArrayLike,
        samples: Samples,
        label: str,
        role: Role = "ours",
        *,
        marked: bool = False,
    ) -> None:
        """A line through the means, in a band of their intervals."""
        self.band(x, self._estimate(label, x, samples), label, role, marked=marked)

    def curves(
        self,
        x: ArrayLike,
        series: Mapping[str, Samples],
        controls: Container[str] = (),
        *,
        marked: bool = False,
        log: Literal["", "x", "y", "xy"] = "",
    ) -> None:
        """A `curve` for each label. `log` names the logarithmic axes."""
        for label, samples in series.items():
            self.curve(x, samples, label, "control" if label in controls else "ours", marked=marked)
        for axis in ("x", "y"):
            if axis in log:
                self.logarithmic(axis)

    @styled
    def band(
        self,
        x: ArrayLike,
        estimate: tuple[np.ndarray, ...],
        label: str,
        role: Role = "ours",
        *,
        marked: bool = False,
    ) -> None:
        """A curve whose mean, low and high are already known."""
        if self.chart.drops(label, role):
            return
        mean, low, high = self.note(label, x, *estimate)
        if role == "ours":
            self.chart.drawn.append(Drawn(self, label, x, estimate, categorical=False))
        colour, marker, dash = self.chart.look(label, role)
        look = {"color": colour, "linestyle": dash, "marker": marker if marked else ""}
        self.axes.plot(x, mean, label=in_legend(label), **look)  # type: ignore[arg-type]
        self.axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        self.axes.grid(visible=True, axis="y")
        if not np.any(np.mod(x, 1)):
            self._count_along_x()

    def points(
        self,
        categories: Collection[object],
        samples: Samples,
        label: str,
        role: Role = "ours",
        *,
        shift: float = 0.0,
    ) -> None:
        """A marker with an error bar in each category."""
        self.ranges(
            categories, self._estimate(label, categories, samples), label, role, shift=shift
        )

    def side_by_side(
        self,
        categories: Collection[object],
        series: Mapping[str, Samples],
        controls: Container[str] = (),
        *,
        published: Iterable[Any] = (),
    ) -> dict[str, float]:
        """`points` for each label, spread out within a category. Gives each label's shift.

        `published` has a metric for each category, whose published range is drawn if it has one.
        """
        ranges = self.chart.data.published(published) if published else []
        every = [*series, "Published"] if any(ranges) else [*series]
        labels = self.chart.in_order(every)
        gap = min(0.2, 0.7 / max(len(labels), 1))
        shifts = dict.fromkeys(every, 0.0)
        shifts |= {label: gap * (i - (len(labels) - 1) / 2) for i, label in enumerate(labels)}
        for label, samples in series.items():
            role: Role = "control" if label in controls else "ours"
            self.points(categories, samples, label, role, shift=shifts[label])
        if any(ranges):
            self.published(categories, ranges, shift=shifts["Published"])
        return shifts

    @styled
    def ranges(
        self,
        categories: Collection[object],
        estimate: tuple[np.ndarray, ...],
        label: str,
        role: Role = "ours",
        *,
        shift: float = 0.0,
    ) -> None:
        """Points whose mean, low and high are already known."""
        if self.chart.drops(label, role):
            return
        self.note(label, categories, *estimate)
        if role == "ours":
            self.chart.drawn.append(Drawn(self, label, categories, estimate, categorical=True))
        colour, marker, _ = self.chart.look(label, role)
        self.marks(self.place(categories) + shift, estimate, label, color=colour, marker=marker)

    @styled
    def bars(
        self,
        categories: Collection[object],
        samples: Samples,
        label: str,
    ) -> None:
        """Bars from zero, with a dot for each seed."""
        if self.chart.drops(label, "ours"):
            return
        samples = self.chart.samples(samples)
        mean, low, high = self.note(label, categories, *self._estimate(label, categories, samples))
        self.chart.drawn.append(Drawn(self, label, categories, (mean, low, high), categorical=True))
        colour, _, _ = self.chart.look(label, "ours")
        x = self.place(categories)
        self.axes.bar(x, mean, 0.66, color=colour, alpha=0.55, linewidth=0, label=in_legend(label))
        self.axes.vlines(x, low, high, color="black", linewidth=0.8)
        crowded = len(samples) > 30  # in one column, their dots would merge into a line
        shifts = np.linspace(-0.3, 0.3, len(samples))[:, None] if crowded else -0.18
        dots = np.broadcast_to(x + shifts, samples.shape).ravel(), samples.ravel()
        look: dict[str, Any] = {"markersize": 2, "mew": 0} if crowded else {"markersize": 3}
        self.axes.plot(*dots, ".", color=colour, clip_on=False, **look)

    @styled
    def level(self, samples: Samples, label: str) -> None:
        """A control that applies across the panel."""
        if self.chart.drops(label, "control"):
            return
        estimate = self._estimate(label, [""], self.chart.samples(samples)[:, None])
        (mean,), (low,), (high,) = self.note(label, [""], *estimate)
        colour, _, dash = self.chart.look(label, "control")
        self.axes.axhline(mean, color=colour, linestyle=dash, label=in_legend(label))
        if high > low:
            self.axes.axhspan(low, high, color=colour, alpha=0.18, linewidth=0)

    @styled
    def published(
        self,
        categories: Collection[object],
        ranges: Sequence[tuple[float, float] | None],
        label: str = "Published",
        *,
        shift: float = 0.0,
    ) -> None:
        """Ranges from the paper, with None for a category that it does not report."""
        categories = [name for name, known in zip(categories, ranges, strict=True) if known]
        if not categories or self.chart.drops(label):
            return
        self.chart.shows_published = True
        low, high = np.transpose([known for known in ranges if known])
        noted = self.note(label, categories, (low + high) / 2, *np.clip([low, high], *self.bounds))
        look = {"color": "black", "marker": "D", "markerfacecolor": "none", "markeredgewidth": 0.7}
        self.marks(self.place(categories) + shift, noted, label, **look)

    @styled
    def lines(self, x: ArrayLike, rows: Float[np.ndarray, "lines x"], name: str) -> None:
        """Many thin lines of one kind, such as a line per channel."""
        if self.chart.drops(f"Each {name}"):
            return
        colour = self.chart.choices.colours.get(f"Each {name}", GREYS[0])
        for index, row in enumerate(rows):
            self.note(f"{name} {index}", x, row)
        self.axes.plot(x, rows.T, color=colour, linewidth=0.4, alpha=0.45)
        self.axes.lines[-1].set_label(f"Each {name}")
        self._count_along_x()

    @styled
    def scatter(
        self,
        points: Float[np.ndarray, "points 2"],
        label: str,
        role: Role = "ours",
        size: float = 2,
    ) -> None:
        """A small marker for each point."""
        if self.chart.drops(label, role):
            return
        self.note(label, *points.T)
        colour, marker, _ = self.chart.look(label, role)
        look: dict[str, Any] = {"markersize": size, "mew": 1.0 * (role == "control"), "alpha": 0.6}
        self.axes.plot(*points.T, marker, color=colour, label=in_legend(label), **look)

    @styled
    def heatmap(
        self,
        values: Float[np.ndarray, "rows columns"],
        limits: tuple[float, float],
        aspect: Literal["auto", "equal"] = "auto",
    ) -> AxesImage:
        """Draw a matrix. Limits on both sides of zero get a diverging colour map."""
        for index, row in enumerate(values):
            self.note(f"row {index}", range(len(row)), row)
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        self.axes.spines[:].set_visible(False)
        colours = "RdBu_r" if limits[0] < 0 < limits[1] else "viridis"
        return self.axes.imshow(
            values, colours, vmin=limits[0], vmax=limits[1], aspect=aspect, interpolation="nearest"
        )

    @styled
    def logarithmic(self, which: Literal["x", "y"]) -> None:
        """Make an axis logarithmic, with ticks in plain text. Call it after drawing."""
        self.axes.set(**{f"{which}scale": "log"})
        axis = getattr(self.axes, f"{which}axis")
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(LogLocator(subs=(1,) if high > 50 * low else (1, 2, 5), numticks=6))
        large = EngFormatter(sep="").format_eng
        axis.set_major_formatter(lambda v, _: large(v) if v > 1 else f"{v:g}".replace("e-0", "e-"))
        axis.set_minor_formatter(NullFormatter())

    def _estimate(self, label: str, x: Any, samples: Samples) -> tuple[np.ndarray, ...]:
        samples = self.chart.samples(samples)
        if np.ndim(samples) != 2 or np.shape(samples)[1] != len(x):
            raise InputError(
                f"The series {label!r} needs a row for each seed and {len(x)} columns, one for "
                f"each x, but it has shape {np.shape(samples)}."
            )
        self.chart.averages |= self.shown and len(samples) > 1
        return t_interval(samples, self.bounds)

    def _count_along_x(self) -> None:
        self.axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        self.axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        self.axes.grid(visible=True, axis="y")

    def note(self, series: str, x: Any, *estimate: np.ndarray) -> tuple[np.ndarray, ...]:
        """Write down y, or y with its low and high, for a chart that is drawn some other way."""
        blank = (np.full(len(estimate[0]), np.nan),) * (3 - len(estimate))
        rows = [(self.name, series, *row) for row in zip(x, *estimate, *blank, strict=True)]
        self.chart.rows += rows if self.shown else []
        return estimate

    @styled
    def marks(self, x: Any, estimate: tuple[np.ndarray, ...], label: str, **look: Any) -> None:
        """Markers with error bars, in a look of the caller's. It must also `note` them."""
        if self.chart.drops(label):
            return
        if colour := self.chart.choices.colours.get(plain(label)):
            look["color"] = colour
        mean, low, high = estimate
        errors = np.abs(np.nan_to_num([mean - low, high - mean]))
        drawn = self.axes.errorbar(
            x, mean, errors, linestyle="", elinewidth=0.8, label=in_legend(label), **look
        )
        drawn.lines[0].set_clip_on(False)  # a marker at zero sits on the axis

    @styled
    def place(self, categories: Collection[object]) -> np.ndarray:
        """The positions of categories on the x axis, to which new ones are added."""
        names = [str(category) for category in categories]
        self._categories += [name for name in names if name not in self._categories]
        self.axes.set_xticks(range(len(self._categories)), self._categories)
        self.axes.set_xlim(-0.6, len(self._categories) - 0.4)
        self.axes.grid(visible=True, axis="y")
        return np.array([self._categories.index(name) for name in names])
