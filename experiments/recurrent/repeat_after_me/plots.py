"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

from toys.plotting.charts import Chart
from toys.runs.results import Results

from .spec import IDEAL, LABELS, Settings, duplicates, networks, seen, test_lengths


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield lengths_chart(s, results)
    yield ngram_chart(s, results)


def lengths_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Strings copied with no error. (a) Those of length {s.world.longest}, the longest in "
        "training, as training goes on. (b) After training, by length. The dotted line is where "
        "the training lengths end."
    )
    chart = Chart("lengths", caption, results, columns=2, share_rows=True, legend=5)
    panel = chart.panel("Learning to copy", x="Training examples", y=seen)
    for name in networks(s):
        examples = results[f"{name}/training/examples"][0]
        panel.curve(examples, f"{name}/training/copied", LABELS[name])
    if examples.size:
        panel.logarithmic("x")
    panel = chart.panel("Longer strings", x="Length", y=seen)
    series = {LABELS[name]: f"{name}/by-length" for name in networks(s)}
    panel.curves(test_lengths(s), series, marked=True, log="x")
    panel.axes.axvline(s.world.longest, color="black", linestyle=":", linewidth=0.6)
    return chart


def ngram_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "The transformer beside ideal copiers, which fail only if the last n letters occur twice "
        f"with different letters after them. (a) By length. (b) At length {2 * s.world.longest}, "
        "with a run of letters written twice."
    )
    chart = Chart("ngrams", caption, results, columns=2, share_rows=True, legend=5)
    ideal = {f"{size}-gram": f"{size}-gram" for size in IDEAL}
    for label, x, name in (
        ("Length", test_lengths(s), "by-length"),
        ("Letters repeated", duplicates(s), "by-duplicate"),
    ):
        series = {k: f"{v}/{name}" for k, v in ({"Hard-ALiBi": "hard-alibi"} | ideal).items()}
        chart.panel(x=label, y=seen).curves(x, series, controls=ideal, marked=True)
    return chart
