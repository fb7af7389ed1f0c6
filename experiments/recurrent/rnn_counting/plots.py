"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.results import Results

from .spec import TRACED, Settings, conditions, seen

LANGUAGES = {2: "aⁿbⁿ", 3: "aⁿbⁿcⁿ"}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield units_chart(s, results)
    yield lengths_chart(s, results)


def units_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Each unit along a string {TRACED} times as long as any in training, for seed "
        f"{results.measured_seeds[0]}. An LSTM's units are its cells. The marked one follows the "
        "number of a's less the number of b's most closely on a training string, up to sign."
    )
    chart = Chart("units", caption, results, columns=2, height=1.3, legend=2)
    for name in ("lstm", "gru", "lstm-abc", "gru-abc"):
        c, traces = conditions(s)[name], results[f"{name}/traces"][0]
        panel = chart.panel(f"{c.label} on {LANGUAGES[c.letters]}", x="Position", y="Value")
        positions = np.arange(1, traces.shape[1] + 1)
        panel.lines(positions, traces, "unit")
        panel.curve(
            positions, traces[None, int(results[f"{name}/unit"][0])], "Nearest to a counter"
        )
    return chart


def lengths_chart(s: Settings, results: Results) -> Chart:
    caption = "The seeds that complete the string of each n. Training ends at the dotted line."
    chart = Chart("lengths", caption, results, columns=2, share_rows=True, legend=4)
    for letters, language in LANGUAGES.items():
        panel = chart.panel(language, x="n", y="Fraction of seeds", bounds=seen.bounds)
        for name, c in conditions(s).items():
            if c.letters == letters:
                right, longest = results[f"{name}/right"], c.longest
                panel.curve(np.arange(1, right.shape[1] + 1), right.mean(0)[None], c.label)
        panel.axes.axvline(longest, color="black", linestyle=":", linewidth=0.6)
    return chart
