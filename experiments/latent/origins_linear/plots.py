"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.metrics import COSINE
from toys.runs.results import Results

from .spec import COSINES, Settings, cosine, tables


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    for table, axis, caption in (
        ("sgd", "Concepts", "Table 1: alignment of each concept's steering vectors after SGD."),
        ("adam", "Concepts", "Table 2: alignment after Adam."),
        ("masks", "Masks allowed", "Table 3: alignment when few masks occur."),
        ("missing", "Concepts", "Table 4: alignment when tokens and masks are missing."),
        ("narrow", "Dimensions/concepts", "Figure 6: alignment with too few dimensions."),
    ):
        if tables(s)[table]:
            yield table_chart(s, results, table, axis, caption)
    yield training_chart(s, results)
    yield concept_chart(s, results)


def table_chart(s: Settings, results: Results, table: str, axis: str, caption: str) -> Chart:
    rows, (smoothed,) = tables(s)[table], tables(s)["smoothed"]
    magnified = table in ("sgd", "adam")  # these come close enough to 1 to need it
    caption += " Published bars are 1.96 standard errors, or 0.02 where read from a figure."
    if magnified:
        caption += " (a-c) magnify (d-f), which add the controls."
    chart = Chart(table, caption, results, columns=3, share_rows=True, legend=5)
    labels, names = [row.label for row in rows], [row.name for row in rows]
    for controls in ([], ["Untrained", "Shuffled"]) if magnified else (["Untrained", "Shuffled"],):
        for quantity, title in COSINES.items():
            ours = cosine.over(names, quantity)
            series = {"Ours": ours} | {c: cosine.over(names, c.lower(), quantity) for c in controls}
            panel = chart.panel(title, x=axis, y=cosine)
            panel.side_by_side(labels, series, controls, published=ours)
            if table == "sgd" and not controls:
                metrics = cosine.over(smoothed.name, quantity)
                panel.points([smoothed.label], metrics, "Smoothed labels", shift=0.4)
    return chart


def training_chart(s: Settings, results: Results) -> Chart:
    main, smoothed = tables(s)["sgd"][-1], tables(s)["smoothed"][0]
    caption = (
        f"Training with {main.concepts} concepts. The floor is the exact conditional entropy of "
        "each seed's world. The smoothed control shows the cosine between the two spaces."
    )
    chart = Chart("training", caption, results, columns=2, legend=3)
    steps = results[f"{main.name}/curve/step"][0]
    loss = chart.panel(x="Step", y="Loss above its floor (nats)")
    floor = results.columns([f"{main.name}/floor"])
    loss.curve(steps, results[f"{main.name}/curve/loss"] - floor, "Training loss")
    loss.curve(steps, np.zeros((1, len(steps))), "Floor", "control")
    series = {title: f"{main.name}/curve/{quantity}" for quantity, title in COSINES.items()}
    series["Smoothed labels"] = f"{smoothed.name}/curve/shared"
    chart.panel(x="Step", y=cosine).curves(steps, series, ["Smoothed labels"])
    return chart


def concept_chart(s: Settings, results: Results) -> Chart:
    main = tables(s)["sgd"][-1].name
    shown = {"Trained": main, "Shuffled": f"{main}/shuffled", "Untrained": f"{main}/untrained"}
    if missing := tables(s)["missing"]:
        shown["Table 4"] = missing[0].name
    caption = (
        "Mean cosine between the unembedding steering vectors of each pair of concepts, for seed "
        f"{results.measured_seeds[0]}: each seed has its own world, so a mean would hide crosstalk."
    )
    chart = Chart("concepts", caption, columns=len(shown))
    matrices = {title: results[f"{name}/matrix"][0] for title, name in shown.items()}
    chart.heatmaps(matrices, COSINE, "Mean cosine", x="Concept", y="Concept", aspect="auto")
    return chart
