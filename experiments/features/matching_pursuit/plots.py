"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

from toys.plotting.charts import Chart
from toys.runs.metrics import COSINE, SIZE, Metric
from toys.runs.results import Results
from toys.worlds.features.sparse_features import MEAN_ACTIVE

from .spec import METHODS, Settings, absorption, cases, flat, levels, moderate

TABLE = {"equal": "Equal children", "faint": "Faint children", "fixed": "Fixed magnitudes"}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    for chart in (absorption_chart, cosine_chart, error_chart):
        yield chart(s, results)


def absorption_chart(s: Settings, results: Results) -> Chart:
    caption = "The mean cosine of a learned child with its true parent, with a dot for each seed."
    chart = Chart("absorption", caption, results, columns=3, share_rows=True, legend=4)
    labels = list(METHODS.values())
    for case, heading in TABLE.items():
        panel = chart.panel(heading, y=absorption)
        names = [f"{case}-{method}/absorption" for method in METHODS]
        panel.bars(labels, names, "Ours")
        panel.published(labels, results.published(names), shift=0.2)
    return chart


def cosine_chart(s: Settings, results: Results) -> Chart:
    cosine = moderate(s.world)
    caption = (
        f"Cosines of seed {results.measured_seeds[0]}'s atoms (rows) with the true features and "
        f"with each other, where siblings have {cosine:g}. Features 0, 4 and 8 are each the parent "
        "of the next three."
    )
    chart = Chart("cosines", caption, columns=len(METHODS))
    matrices = {
        f"{label}\n{against}": results[f"cosine-{cosine:g}-{method}/{view}"][0]
        .astype(float)
        .round(3)
        for view, against in {"across": "with truth", "among": "with itself"}.items()
        for method, label in METHODS.items()
    }
    chart.heatmaps(matrices, COSINE, "Cosine", ticks=[])
    return chart


def error_chart(s: Settings, results: Results) -> Chart:
    cut = results.columns(f"{case}-pursuit/cut-short" for case in cases(s.world)).mean(0).max()
    caption = (
        "The squared error of the learned cosines (a) between siblings and (b) between levels. "
        f"(c) Active latents, where the true features number {MEAN_ACTIVE:.2f}. The limit of "
        f"{s.model.rounds} rounds cuts matching pursuit short on up to {cut:.1%} of inputs."
    )
    chart = Chart("errors", caption, results, columns=3, legend=4)
    cosines = [f"{c:g}" for c in sorted(s.world.cosines)]
    active = Metric("active", "Active latents", SIZE)
    for title, metric in {"Siblings": flat, "Levels": levels, "Sparsity": active}.items():
        jobs = {label: [f"cosine-{c}-{name}" for c in cosines] for name, label in METHODS.items()}
        series = {label: metric.over(names) for label, names in jobs.items()}
        chart.panel(title, x="Siblings' cosine", y=metric).side_by_side(cosines, series)
    return chart
