"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.results import Results

from .spec import TASKS, Settings, long, models


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield hierarchy_chart(s, results)
    yield length_chart(s, results)
    yield eigenvalue_chart(s, results)


def hierarchy_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Accuracy on the state after {s.world.test_length} symbols, with a dot for each seed. "
        f"Training ends at length {s.world.longest}. The bilinear RNNs are in order of the size "
        "of their blocks, and the gated ones follow. The dotted line is chance."
    )
    chart = Chart("hierarchy", caption, results, columns=2, share_rows=True, height=1.4)
    labels = [label for label, _ in models(s).values()]
    for task, title in TASKS.items():
        panel = chart.panel(title, y=long, limits=(0, 1.03))
        panel.bars(labels, long.over(task, models(s)), f"Length {s.world.test_length}")
        panel.level(np.array([1 / (2 if task == "parity" else s.world.states)]), "Chance")
    return chart


def length_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Accuracy against the sequence's length, for the bilinear RNNs. A network can be right at "
        f"the training lengths, which end at {s.world.longest}, without having learned the rule."
    )
    chart = Chart("lengths", caption, results, columns=3, share_rows=True, legend=4)
    bilinear = {label: name for name, (label, block) in models(s).items() if block}
    for task, title in [*TASKS.items()][1:]:
        series = {label: f"{task}/{name}/by-length" for label, name in bilinear.items()}
        panel = chart.panel(title, x="Length", y=long, limits=(0, 1.03))
        panel.curves(results["lengths"][0], series, log="x")
    return chart


def eigenvalue_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "The eigenvalues of the matrix that adds one, in the network with blocks of two, relative "
        f"to the largest. They are of seed {results.measured_seeds[0]}."
    )
    chart = Chart("eigenvalues", caption, results, height=2.0, legend=2)
    panel = chart.panel(x="Real part", y="Imaginary part")
    turns = 2 * np.pi * np.arange(s.world.states) / s.world.states
    panel.scatter(results["eigenvalues"][0], "Learned", size=3)
    panel.scatter(np.column_stack([np.cos(turns), np.sin(turns)]), "Roots of unity", "control", 7)
    panel.axes.set(aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1], xlim=(-1.1, 1.1))
    return chart
