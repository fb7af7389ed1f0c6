"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.results import Results

from .spec import Settings, fewest, geometry, relu_counts, spectrum

MARGIN = 0.5  # around the true attractor, in standard deviations


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield attractor_chart(s, results)
    yield distance_chart(s, results)


def attractor_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The true attractor, and free runs of the networks of seed {results.measured_seeds[0]}, "
        "coloured by the linear region that each state is in. All start from the same point."
    )
    chart = Chart("attractors", caption, results, columns=3, height=1.7, share_rows=True, legend=4)
    axes = [0, 2] if s.world.system == "lorenz" else [0, 1]
    x, y = ("xyz"[axis] for axis in axes)
    truth = results["truth/shown"][0][:, axes]
    low, high = truth.min(0) - MARGIN, truth.max(0) + MARGIN
    panels = [chart.panel("Truth", x=x, y=y)]
    panels[0].scatter(truth, "Truth", "control", size=0.7)
    for count in (fewest(s) - 1, fewest(s)):
        panels.append(chart.panel(f"{count} ReLU unit{'s' * (count != 1)}", x=x, y=y))
        points = results[f"relu-{count}/shown"][0][:, axes]
        regions = results[f"relu-{count}/shown-regions"][0]
        inside = ((low < points) & (points < high)).all(1)
        for region in np.unique(regions[inside]):
            own = points[inside & (regions == region)]
            panels[-1].scatter(own, f"Region {region + 1}", size=1.2)
    for panel in panels:
        panel.axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    return chart


def distance_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "How far a free run is from the truth, (a) in where it goes and (b) in its power spectrum, "
        "by the number of ReLU units. A second true trajectory gives the least that is possible."
    )
    chart = Chart("distances", caption, results, columns=2, legend=3)
    names = [f"relu-{count}" for count in relu_counts(s)]
    for metric in (geometry, spectrum):
        panel = chart.panel(x="ReLU units", y=metric)
        series = {"Best checkpoint": metric.over(names), "Last": metric.over(names, "last")}
        panel.side_by_side(relu_counts(s), series)
        panel.level(metric.of("truth"), "Second true trajectory")
    return chart
