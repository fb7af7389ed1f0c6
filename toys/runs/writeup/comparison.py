"""Several runs of one experiment, drawn over each other."""

from collections.abc import Iterator, Mapping

from matplotlib.ticker import FixedLocator

from toys.plotting.charts import Chart
from toys.plotting.panels import Drawn
from toys.plotting.style import COLOURS
from toys.runs.drawing import charts_of
from toys.runs.results import Results
from toys.runs.settings import as_text
from toys.runs.sweeps.stored import claims_across
from toys.runs.tables import Table
from toys.runs.verdict_charts import KEY, rule_panel

_MOST_PANELS = 12
Series = dict[tuple[int, str], dict[str, Drawn]]  # by a panel's place and a label, then by run


def differing_settings(runs: Mapping[str, Results]) -> Table:
    values = [
        {"preset": run.preset, "seeds": f"{run.seeds[0]} to {run.seeds[-1]}", **run.settings}
        for run in runs.values()
    ]
    keys = dict.fromkeys(key for each in values for key in each)
    rows = [(key, *(as_text(each.get(key, "")) for each in values)) for key in keys]
    return Table(("Setting", *runs), [row for row in rows if len(set(row[1:])) > 1])


def comparison_charts(runs: Mapping[str, Results]) -> Iterator[Chart]:
    """The claims; then the curves and points of each figure, if there is a colour for each run."""
    differing = ", ".join(row[0] for row in differing_settings(runs).rows) or "no setting"
    ending = f"Values are means over seeds with 95% intervals. The runs differ in {differing}."
    if claims := claims_across(list(runs.values())):
        letters = [_letter(index) for index in range(len(runs))]
        key = "; ".join(f"{letter}: {name}" for letter, name in zip(letters, runs, strict=True))
        short = max(map(len, runs)) <= 12
        lead = "The first rule of each claim, in each run" + ("" if short else f" [{key}]")
        chart = Chart("claims", f"{lead}. {KEY} {ending}", columns=3, height=1.0)
        for name, across in claims.items():
            panel = rule_panel(chart, name, "", list(runs) if short else letters, across)
            panel.axes.set_ylabel("")
        chart.legend()
        yield chart
    if len(runs) <= len(COLOURS):
        for name, series in _series(runs).items():
            shared = {key: by_run for key, by_run in series.items() if len(by_run) > 1}
            if 0 < len(shared) <= _MOST_PANELS:
                yield _overlay(name, shared, list(runs), ending)


def _series(runs: Mapping[str, Results]) -> dict[str, Series]:
    found: dict[str, Series] = {}
    for name, run in runs.items():
        for chart in charts_of(run):
            for drawn in chart.drawn:
                key = chart.figure.axes.index(drawn.panel.axes), drawn.label
                found.setdefault(chart.name, {}).setdefault(key, {}).setdefault(name, drawn)
    return found


def _overlay(name: str, series: Series, runs: list[str], ending: str) -> Chart:
    chart = Chart(
        f"figure-{name}",
        f"Each series of the figure {name}, in each run; its controls are left out. {ending}",
        columns=2 if len(series) in (2, 4) else 3,
    )
    for run in runs:
        chart.look(run, "ours")  # a run has the same colour in every figure
    for (_, label), by_run in series.items():
        model = next(iter(by_run.values()))
        axes = model.panel.axes
        title = f"{model.panel.name}: {label}" if axes.get_title() else label
        panel = chart.panel(title, x=axes.get_xlabel(), y=axes.get_ylabel())
        for run, drawn in by_run.items():
            if drawn.categorical:
                shift = 0.6 * (runs.index(run) + 0.5) / len(runs) - 0.3
                panel.ranges(drawn.x, drawn.estimate, run, shift=shift)
            else:
                panel.band(drawn.x, drawn.estimate, run, marked=len(drawn.x) <= 12)
        if axes.get_xscale() == "log":
            panel.logarithmic("x")
        if axes.get_yscale() == "log":
            panel.logarithmic("y")
        if not model.categorical and isinstance(axes.xaxis.get_major_locator(), FixedLocator):
            panel.axes.set_xticks(axes.get_xticks(), [t.get_text() for t in axes.get_xticklabels()])
    chart.legend()
    return chart


def _letter(index: int) -> str:
    return chr(ord("A") + index % 26) + str(index // 26 or "")
