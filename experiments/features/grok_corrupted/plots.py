"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.runs.metrics import FRACTION
from toys.runs.results import Results

from .spec import PARTS, PRUNED, Minibatch, Settings, World, conditions, test

ORDERS = {"low": "Lowest IPR first", "high": "Highest IPR first", "random": "At random"}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    for chart in (training_chart, neuron_chart, pruning_chart):
        yield chart(s, results)


def curves_of(name: str, split: World | Minibatch) -> dict[str, str]:
    parts = [part for part in PARTS if split.corrupted or part != "wrong"]
    return {PARTS[part]: f"{name}/curve/{part}" for part in parts}


def training_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Accuracy in training, with {s.world.corrupted:.0%} of the training labels redrawn, or "
        f"{s.minibatch.corrupted:.0%} in the runs with minibatches."
    )
    chart = Chart("training", caption, results, columns=3, height=1.1, share_rows=True, legend=4)
    for name, condition in conditions(s).items():
        title = {"normed": "Batch norm", "minibatch": "Minibatches"}.get(
            name, f"Decay {condition.decay:g}"
        )
        series = curves_of(name, s.minibatch if condition.minibatch else s.world)
        chart.panel(title, x="Step", y=test).curves(results[f"{name}/curve/step"][0], series)
    return chart


def neuron_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) Neurons by inverse participation ratio (IPR), which is 1 if all their weights are "
        f"sinusoids. (b) Each neuron's gain in batch norm, for seed {results.measured_seeds[0]}."
    )
    chart = Chart("neurons", caption, columns=2, legend=4)
    edges = np.linspace(0, 1, 21)
    panel = chart.panel("Two kinds", x="IPR", y="Fraction of neurons", bounds=FRACTION)
    for name in ("undecayed", "mild", "decayed"):
        counts = np.array([np.histogram(x, edges)[0] / len(x) for x in results[f"{name}/iprs"]])
        label = f"Decay {conditions(s)[name].decay:g}"
        panel.curve((edges[1:] + edges[:-1]) / 2, counts, label, marked=True)
    points = np.column_stack([results[f"normed/{each}"][0] for each in ("iprs", "gains")])
    chart.panel("Gains", x="IPR", y="Absolute gain").scatter(points, "Batch norm")
    return chart


def pruning_chart(s: Settings, results: Results) -> Chart:
    caption = "Accuracy as neurons are removed from the network with no decay, without retraining."
    chart = Chart("pruning", caption, results, columns=3, share_rows=True, legend=4)
    for order, heading in ORDERS.items():
        chart.panel(heading, x="Fraction pruned", y=test).curves(PRUNED, curves_of(order, s.world))
    return chart
