"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.results import Results

from .spec import OBJECTIVES, Settings, exact, first


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    caption = (
        f"Stars with {s.world.arms} arms of {s.world.length} nodes. (a) Test paths that are wholly "
        "right, as training goes on. (b) Accuracy on each token of the answer, given the true ones "
        "before it. The second token chooses the arm, except in a reversed path."
    )
    chart = Chart("objectives", caption, results, columns=2, share_rows=True, legend=4)
    for title, label, y, x, name in (
        ("Whole paths", "Step", exact, results["joint/training/step"][0], "training/exact"),
        ("Single tokens", "Token", first, np.arange(1, s.world.length + 1), "by-step"),
    ):
        panel = chart.panel(title, x=label, y="Accuracy", bounds=y.bounds, limits=(0, 1.03))
        series = {text: f"{objective}/{name}" for objective, text in OBJECTIVES.items()}
        panel.curves(x, series, marked=name == "by-step")
        panel.level(np.array([1 / s.world.arms]), "A random arm")
    yield chart
