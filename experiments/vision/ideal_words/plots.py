"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.plotting.images import draw_images
from toys.plotting.style import GREYS
from toys.runs.metrics import FRACTION, SIZE, Metric
from toys.runs.results import Results
from toys.worlds.vision.sprites import COLOURS, SHAPES

from .spec import CONCEPTS, PRISM, READERS, Settings, accuracy, held_out_r2


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield image_chart(s, results)
    yield prism_chart(s, results)
    yield distance_chart(results)
    yield naming_chart(results)
    if not s.encoder.name:
        yield dependence_chart(s, results)


def image_chart(s: Settings, results: Results) -> Chart:
    use = "no ideal word is fitted to their captions" if s.encoder.name else "never trained on"
    caption = f"An image of each pair, from seed {results.measured_seeds[0]}. Framed: {use}."
    chart = Chart("images", caption, legend=4)
    n = s.world.values
    pixels = s.world.pixels
    sheet, seen = results["pictures"][0].reshape(n, n, pixels, pixels, 3), results["seen"][0]
    draw_images(chart.panel("Pairs", x="colour", y="shape"), sheet, ~seen.reshape(n, n), "Held out")
    return chart


def prism_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Captions of three shapes in two colours for seed {results.measured_seeds[0]}, in their "
        "first three principal components, seen obliquely. Sums of words make a prism, whose grey "
        "edges are parallel and of one length. Each title gives the R² of its whole grid."
    )
    views = {reader.title(): reader for reader in READERS}
    if not s.encoder.name:
        views["Dependent"] = f"dependence-{s.dependences[-1]:g}"
    chart = Chart("prisms", caption, columns=len(views), legend=5)
    oblique = np.array([[0.9, -0.25], [0.1, 0.9], [0.42, 0.36]])
    for heading, reader in views.items():
        panel = chart.panel(f"{heading}, {results[f'{reader}/r2'][0]:.2f}")
        points = results[f"{reader}/prism"][0] @ oblique
        for index, word in enumerate([*COLOURS][: PRISM[1]]):
            x, y = points[[0, 1, 2, 0], index].T
            panel.axes.plot(x, y, ("-", "--")[index], color=COLOURS[word], label=word.title())
        for shape, ends, marker in zip(SHAPES, points, "^s*", strict=False):
            panel.note(shape, *ends.T)
            x, y = ends.T
            panel.axes.plot(x, y, f"{marker}-", c=GREYS[1], mfc="k", mec="k", label=shape.title())
        panel.axes.set(xlim=(-0.6, 0.6), ylim=(-0.6, 0.6), aspect="equal")
        panel.axes.set_axis_off()
    return chart


def distance_chart(results: Results) -> Chart:
    caption = (
        "(a) Mean distance from a caption's unit vector to the sum of its ideal words (IW), to "
        "the mean of its real words (RW), and to other captions (Avg). Held-out IW is fitted to "
        "other pairs. (b) R² of the ideal words, in sample and on held-out pairs."
    )
    chart = Chart("distances", caption, results, columns=2, legend=4)
    distances = {"IW": "iw", "IW,\nheld out": "iw-held-out", "RW": "rw", "Avg": "avg"}
    fits = {"In sample": "r2", "Held out": "r2-held-out"}
    left = chart.panel("To the caption", y="Distance", bounds=(0, 2))
    right = chart.panel("Ideal words' fit", y=held_out_r2)
    for panel, metrics in ((left, distances), (right, fits)):
        series = {r.title(): [f"{r}/{name}" for name in metrics.values()] for r in READERS}
        panel.side_by_side(metrics, series, ["Untrained", "Shuffled"])
    return chart


def naming_chart(results: Results) -> Chart:
    caption = (
        "Naming images of held-out pairs, by the best prompt for a pair, or by the best word for "
        "each concept. Ideal words are fitted to the seen pairs' captions, or averaged over all "
        "captions as in the paper. The controls use the former."
    )
    chart = Chart("naming", caption, results, legend=3)
    panel = chart.panel("Held-out pairs", y=accuracy, limits=(0, 1.04))
    ways = {
        "Ideal words": "trained/ideal",
        "Ideal words, averaged": "trained/averaged",
        "Real words": "trained/real",
        "Pair prompts": "trained/prompt",
        "Untrained": "untrained/ideal",
        "Shuffled": "shuffled/ideal",
    }
    series = {k: [f"{way}/{name}" for name in ("pair", *CONCEPTS)] for k, way in ways.items()}
    panel.side_by_side(["Both", "Shape", "Colour"], series, controls=("Untrained", "Shuffled"))
    return chart


def dependence_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Each word is replaced at random in {s.text.noise:.0%} of captions, and the replacements "
        "coincide more and more. (a) The exact mutual information of the words given the image. "
        "(b) Additive R² of the captions' embeddings, of their logits with test images, and of "
        "the true log-probabilities, which a perfect model's logits would equal."
    )
    chart = Chart("dependence", caption, columns=2, legend=4)

    def by_dependence(name: str) -> np.ndarray:
        return results.columns(f"dependence-{d:g}/{name}" for d in s.dependences)

    bits = by_dependence("information")[0]
    left = chart.panel("The world", x="Mistakes that coincide", y="Information (bits)", bounds=SIZE)
    left.curve(s.dependences, bits[None], "Exact", "control", marked=True)
    right = chart.panel(
        "Decomposability", x="Information (bits)", y=Metric("r2", "R²", FRACTION), limits=(0, 1.04)
    )
    right.curve(bits, by_dependence("r2"), "Embeddings", marked=True)
    right.curve(bits, by_dependence("logit-r2"), "Logits", marked=True)
    right.curve(bits, by_dependence("exact-r2")[:1], "Exact", "control", marked=True)
    return chart
