"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.metrics import FRACTION
from toys.runs.results import Results
from toys.worlds.latent.statements import Statements

from .spec import BLOCKS, PICTURED, VARIANTS, Settings, auc


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    for chart in (matrix_chart, block_chart, phase_chart, probe_chart, inside_chart):
        yield chart(s, results)


def matrix_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The toy's matrix for seed {results.measured_seeds[0]}, from subjects (x) and attributes "
        "(y) to those and to their logits (ux, uy). Each is divided by its largest entry."
    )
    chart = Chart("matrix", caption, columns=3)
    n = s.toy.facts
    for step, matrix in zip(PICTURED, results["toy-shared/pictures"][0], strict=True):
        panel = chart.panel(f"Step {min(step, s.toy.steps)}")
        shown = matrix[: 2 * n, : 4 * n]
        image = panel.heatmap((shown.T / (abs(shown).max() + 1e-30)).round(3), (-1, 1), "equal")
        panel.axes.set_xticks(n * np.arange(2) + n / 2, ["x", "y"])
        panel.axes.set_yticks(n * np.arange(4) + n / 2, ["x", "y", "ux", "uy"])
    chart.colour_bar(image, "")
    return chart


def block_chart(s: Settings, results: Results) -> Chart:
    caption = "The amplitude of each of the toy's predicted blocks: its diagonal less the rest."
    chart = Chart("blocks", caption, results, legend=2)
    steps = np.maximum(results["toy-shared/steps"][0], 1)
    series = {label: f"toy-shared/{name}/curve" for name, (label, *_) in BLOCKS.items()}
    chart.panel(x="Step", y="Amplitude").curves(steps, series, log="x")
    return chart


def phase_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "The fully trained model at the second subject: (a) the probability of the fact after a "
        "true statement, (b) a probe for truth, and (c) that probability after a false one."
    )
    chart = Chart("phases", caption, results, columns=3, legend=3)
    steps = np.maximum(results["full-shared/training/step"][0], 1)
    for name, title in {"on-true": "Facts", "normed": "Truth", "on-false": "Belief"}.items():
        y = "AUC" if name == "normed" else "Probability"
        panel = chart.panel(title, x="Step", y=y, bounds=FRACTION)
        series = {label: f"full-{variant}/training/{name}" for variant, label in VARIANTS.items()}
        panel.curves(steps, series, log="x")
    world = Statements(s.world.facts, s.world.truthful)
    ideal = (world.second_match(True) + (world.facts - 1) * world.second_match(False)) / world.facts
    panel.level(np.array([ideal]), "Best predictor")
    return chart


def probe_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a, b) Probes for the first statement's truth, at the second subject. False statements "
        "that are right by accident set the ceiling. (c) Loss above each world's exact floor. "
        "Without the norm's gain, the toy's logits are small and far from converged."
    )
    chart = Chart("probes", caption, results, columns=3, legend=5)
    names = ["Shared", "Independent", "No norm", "All true"]
    for kind, facts in {"toy": s.toy.facts, "full": s.world.facts}.items():
        jobs = [f"{kind}-{variant}" for variant in VARIANTS]
        series = {"After the norm": auc.over(jobs, "normed"), "Before it": auc.over(jobs, "raw")}
        panel = chart.panel(kind.title(), y=auc)
        panel.side_by_side(names, series, ["Before it"])
        panel.level(np.array([1 - 1 / (2 * facts)]), "Ceiling")
        panel.axes.set_ylim(0.4, 1.03)
    panel = chart.panel("Excess loss", y="Nats")
    for kind, shift in {"toy": -0.1, "full": 0.1}.items():
        excess = [results[f"{kind}-{v}/loss"] - results[f"{kind}-{v}/floor"] for v in VARIANTS]
        panel.points(names, np.column_stack(excess), kind.title(), shift=shift)
    return chart


def inside_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Seed {results.measured_seeds[0]}'s fully trained model: the first two components at the "
        "second subject (a) before and (b) after the norm, and (c) its mean attention. Over "
        "seeds, the mean cosine of a subject's embedding with its attribute's is "
        f"{results['full-shared/pair-cosine'].mean():.2f}."
    )
    chart = Chart("inside", caption, columns=3, legend=4)
    true = results["full-shared/true"][0]
    for site, heading in {"raw": "Before the norm", "normed": "After it"}.items():
        panel = chart.panel(heading)
        points = results[f"full-shared/{site}-points"][0]
        panel.scatter(points[true], "True")
        panel.scatter(points[~true], "False")
        panel.axes.set(xticks=[], yticks=[], box_aspect=1)
    pattern = results["full-shared/pattern"][0]
    chart.heatmaps({"Attention": pattern}, FRACTION, "", ticks=["x", "y", "x'"])
    return chart
