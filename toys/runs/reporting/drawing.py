"""Drawing a stored run's figures. Only `results.json` and `arrays.npz` are read."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toys.errors import InputError
from toys.files.outputs import Outputs
from toys.plotting.charts import COLUMNS, Chart, refuse_wrong_names
from toys.plotting.choices import Choices
from toys.plotting.style import house_style
from toys.plotting.venues import Page
from toys.runs.loading.catalog import source_of
from toys.runs.schema import StoredRun

Charts = Callable[[], Iterable[Chart]]
_SUFFIXES = ("pdf", "png", "svg", "csv", "txt")
_SCALES = {
    "paper": "The settings are those of the preset {}.",
    "reduced": "The preset {} departs from the paper's settings.",
    "analogue": "The preset {} is our analogue of the paper's experiment.",
    "modified": "The settings are changed from the preset {}.",
    "custom": "The settings are those of the preset {}.",
}


def provenance(results: StoredRun, averages: bool = True) -> str:
    """The end of every caption: which seeds, which interval, which setting."""
    seeds = results.measured_seeds
    unbroken = seeds == list(range(seeds[0], seeds[-1] + 1))
    which = f"{seeds[0]} to {seeds[-1]}" if unbroken else ", ".join(map(str, seeds))
    if len(seeds) == 1:
        text = f"Seed {seeds[0]} alone, so there is no interval."
    elif averages:
        text = (
            f"Bands and error bars are 95% Student's t intervals around means over {len(seeds)} "
            f"seeds ({which})."
        )
    else:
        text = f"The run has {len(seeds)} seeds ({which})."
    if lost := [str(seed) for seed in results.seeds if seed not in seeds]:
        text += f" Diverged and not drawn: seed {', '.join(lost)}."
    return f"{text} {_SCALES[results.scale].format(results.preset)}"


def charts_of(results: StoredRun) -> Iterator[Chart]:
    """The experiment's own charts, in the style that is in force."""
    if not results.measured_seeds:
        raise InputError(f"Every seed in {results.folder} diverged, so there is nothing to draw.")
    experiment = source_of(results)
    settings = experiment.full_settings(results.settings)
    with experiment.explaining_errors("drawing"):
        for chart in experiment.plots.figures(settings, results) or ():
            if not isinstance(chart, Chart):
                raise TypeError(f"figures must yield Charts, not {type(chart).__name__}.")
            if chart.shows_published and results.scale == "modified":
                chart.caption += " Published values are for the paper's settings, not this run's."
            chart.caption += f" {provenance(results, chart.averages)}"
            yield chart


def chosen_charts(
    sources: Sequence[Charts], page: Page, choices: Choices, into: Sequence[Axes] = ()
) -> list[list[Chart]]:
    """Each source's charts, restyled and not yet laid out. A wrong name is refused."""
    with house_style(page, choices, into):
        made = [list(charts()) for charts in sources]
    refuse_wrong_names((chart for charts in made for chart in charts), choices)
    return [
        [c for c in charts if choices.wants(c.name) and (c.panel_count or not c.choices.panels)]
        for charts in made
    ]


def one_figure(charts: Charts, name: str | None, page: Page, choices: Choices, ax: Any) -> Figure:
    """A figure by name, or else the first: laid out for a page, or drawn into a user's axes."""
    if name is None:
        with house_style(page):
            name = next((chart.name for chart in charts() if choices.wants(chart.name)), None)
    if name is None and not choices.figure:
        raise InputError("There is no figure to draw.")
    choices = choices.model_copy(update={"figure": (name,)}) if name else choices
    ((chart, *_),) = chosen_charts([charts], page, choices)
    if ax is None:
        chart.finish()
        chart.figure.hand_over()
        return chart.figure
    axes = [*np.ravel(ax)]
    if len(axes) != chart.panel_count or not all(isinstance(each, Axes) for each in axes):
        raise InputError(
            f"ax must hold matplotlib Axes, one for each of the {chart.panel_count} panels of "
            f'{chart.name}. Choose fewer with panels, such as panels="a".'
        )
    ((chart, *_),) = chosen_charts([charts], page, choices, axes)
    chart.finish_in_users_axes()
    return cast(Figure, axes[0].get_figure(root=True))


def draw(
    charts: Charts, out: Path, formats: Iterable[str] = ("pdf", "png"), page: Page | None = None
) -> list[Path]:
    """Write each chart's pictures, data and caption, and return the files."""
    written, outputs = [], Outputs(out)
    with house_style(page):
        for chart in charts():
            files = {suffix: chart.render(suffix) for suffix in formats}
            files["csv"] = chart.csv().encode()
            files["txt"] = f"{chart.caption}\n".encode()
            if not chart.rows:
                warnings.warn(
                    f"The figure {chart.name} has no points for its CSV. Record them with "
                    "panel.note(series, x, y).",
                    stacklevel=1,
                )
            if f"{chart.name}.csv" not in outputs and _is_our_data(out / f"{chart.name}.csv"):
                outputs.adopt(f"{chart.name}.{suffix}" for suffix in _SUFFIXES)
            written += outputs.write({f"{chart.name}.{k}": each for k, each in files.items()})
    return written


def _is_our_data(path: Path) -> bool:
    """How a figure is recognised in a folder that has no ledger of it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100).strip() == ",".join(COLUMNS).encode()
