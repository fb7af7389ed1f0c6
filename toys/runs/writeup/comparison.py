"""Several runs of one experiment, drawn over each other."""

from collections import Counter
from collections.abc import Iterator, Mapping

from matplotlib.ticker import FixedLocator

from toys.plotting.charts import Chart
from toys.plotting.panels import Drawn
from toys.plotting.style import COLOURS
from toys.runs.reporting.drawing import charts_of
from toys.runs.reporting.tables import Table
from toys.runs.reporting.verdict_charts import KEY, rule_panel
from toys.runs.results import Results
from toys.runs.settings import as_text
from toys.runs.sweeps.stored import claims_across

_MOST_PANELS = 12
Series = dict[str, list[Drawn]]  # by run


def differing_settings(runs: Mapping[str, Results]) -> Table:
    """A row for each setting in which the runs differ."""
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
            for start in range(0, len(series), _MOST_PANELS):
                suffix = f"-{1 + start // _MOST_PANELS}" if start else ""
                yield _overlay(name + suffix, series[start:][:_MOST_PANELS], list(runs), ending)


def _series(runs: Mapping[str, Results]) -> dict[str, list[Series]]:
    """Each figure's series that several runs have."""
    found: dict[str, dict[str, list[Drawn]]] = {}
    for name, run in runs.items():
        for chart in charts_of(run):
            found.setdefault(chart.name, {})[name] = chart.drawn
    return {figure: _matched(by_run) for figure, by_run in found.items()}


def _matched(by_run: Mapping[str, list[Drawn]]) -> list[Series]:
    """Panels are matched by title, and series by label; or by order, if no other run has the name.

    So a name may quote the setting in which the runs differ.
    """

    def keys(names: Mapping[str, list[str]]) -> dict[str, list[str | int]]:
        counts = Counter(name for own in names.values() for name in set(own))
        lone = {
            run: [n for n in dict.fromkeys(own) if counts[n] == 1] for run, own in names.items()
        }
        return {
            run: [n if counts[n] > 1 else lone[run].index(n) for n in own]
            for run, own in names.items()
        }

    def named(drawn: Drawn) -> str:
        axes = drawn.panel.axes
        return f"{drawn.panel.name} {axes.get_xlabel()} {axes.get_ylabel()}"

    panels = keys({run: [*map(named, own)] for run, own in by_run.items()})
    labels = keys({run: [drawn.label for drawn in own] for run, own in by_run.items()})
    series: dict[object, Series] = {}
    for run, own in by_run.items():
        for drawn, *key in zip(own, panels[run], labels[run], strict=True):
            series.setdefault(tuple(key), {}).setdefault(run, []).append(drawn)
    return [each for each in series.values() if len(each) > 1]


def _overlay(name: str, series: list[Series], runs: list[str], ending: str) -> Chart:
    chart = Chart(
        f"figure-{name}",
        f"Each series of the figure {name}, in each run; its controls are left out. {ending}",
        columns=2 if len(series) in (2, 4) else 3,
    )
    for run in runs:
        chart.look(run, "ours")  # a run has the same colour in every figure
    for by_run in series:
        every = [(run, drawn) for run, own in by_run.items() for drawn in own]
        model, axes = every[0][1], every[0][1].panel.axes
        label = " / ".join(dict.fromkeys(drawn.label for _, drawn in every))
        place = " / ".join(dict.fromkeys(drawn.panel.name for _, drawn in every))
        title = f"{place}: {label}" if axes.get_title() else label
        panel = chart.panel(title, x=axes.get_xlabel(), y=axes.get_ylabel())
        for run, drawn in every:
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
