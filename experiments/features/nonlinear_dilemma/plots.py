"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.results import Results

from .spec import LAYERS, MAPS, RELEASED_BEST, Settings, accuracy, groups, interchange_accuracy

VARIABLES = {"both": "Both equalities", "left": "Left equality", "identity": "First input"}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    caption = (
        "Interchange accuracy on fresh interventions, for each algorithm's variables, with k "
        "coordinates for each. Chance is 0.5. The paper's bars show the best seed."
    )
    chart = Chart(
        "layers",
        caption,
        results,
        columns=3 if len(s.maps.sizes) == 3 else 2,
        height=1.3,
        share_rows=True,
        legend=5,
    )
    for group in groups(s):
        network, algorithm, size = group
        title = f"{VARIABLES[algorithm]}, k = {size}"
        title = f"{title}, untrained" if network == "untrained" else title
        panel = chart.panel(title, x="Layer", y=accuracy, limits=(0.45, 1.03))
        series = {MAPS[k]: [interchange_accuracy(*group, k, n) for n in LAYERS] for k in MAPS}
        shifts = panel.side_by_side(LAYERS, series)
        for kind, label in MAPS.items():
            ours, theirs = shifts[label], 2.6 * shifts[label]
            (best,) = panel.note(
                f"{label}, best seed", LAYERS, results.columns(series[label]).max(0)
            )
            panel.axes.plot(
                panel.place(LAYERS) + ours, best, "k_", ms=7, mew=0.7, label="Best seed"
            )
            panel.published(
                LAYERS, results.published(series[label]), "Published mean", shift=theirs
            )
            if released := RELEASED_BEST.get((*group, kind)):
                layers = LAYERS[: len(released)]
                (best,) = panel.note(f"{label}, published best seed", layers, np.array(released))
                x = panel.place(layers) + theirs
                panel.axes.plot(x, best, "kv", ms=3, mfc="none", mew=0.7, label="Published best")
    yield chart
