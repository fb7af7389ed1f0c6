"""Drawing a stored run's figures. Only `results.json` and `arrays.npz` are read."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from toys.errors import InputError, did_you_mean
from toys.files.outputs import Outputs
from toys.plotting.charts import COLUMNS, Chart
from toys.plotting.style import house_style
from toys.plotting.venues import Page, page_for
from toys.runs.loading.catalog import source_of
from toys.runs.schema import StoredRun

_SUFFIXES = ("pdf", "png", "svg", "csv", "txt")


def provenance(results: StoredRun) -> str:
    """The end of every caption: which seeds, which interval, which setting."""
    seeds = results.measured_seeds
    if len(seeds) == 1:
        text = f"Seed {seeds[0]} alone, so there is no interval."
    else:
        unbroken = seeds == list(range(seeds[0], seeds[-1] + 1))
        which = f"{seeds[0]} to {seeds[-1]}" if unbroken else ", ".join(map(str, seeds))
        text = (
            f"Unless one seed is named, values are means over {len(seeds)} seeds ({which}); "
            "bands and error bars are 95% Student's t intervals."
        )
    if lost := [str(seed) for seed in results.seeds if seed not in seeds]:
        text += f" Diverged and not drawn: seed {', '.join(lost)}."
    return f"{text} Preset {results.preset}, scale {results.scale}."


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
            chart.caption += f" {provenance(results)}"
            yield chart


def figure_of(
    results: StoredRun, name: str | None, venue: str | None, width: str | float | None
) -> Figure:
    """One of a run's figures by name, or its first, laid out for a page."""
    # PdfPages embeds its fonts when it is closed, outside any style of ours.
    matplotlib.rcParams["pdf.fonttype"] = 42
    names = []
    with house_style(page_for(venue, width)):
        for chart in charts_of(results):
            if name in (None, chart.name):
                chart.finish()
                chart.figure.allow_maths()
                return chart.figure
            names.append(chart.name)
    raise InputError(f"The run has no figure {name!r}.{did_you_mean(name or '', names)}")


def draw(
    charts: Callable[[], Iterable[Chart]],
    out: Path,
    formats: Iterable[str] = ("pdf", "png"),
    page: Page | None = None,
) -> list[Path]:
    """Write each chart's pictures, data and caption, and return the files."""
    written, outputs = [], Outputs(out)
    with house_style(page):
        for chart in charts():
            files = {suffix: chart.render(suffix) for suffix in formats}
            files["csv"] = chart.csv().encode()
            files["txt"] = f"{chart.caption}\n".encode()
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
