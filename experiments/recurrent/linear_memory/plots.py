"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

import numpy as np

from toys.plotting.charts import Chart
from toys.plotting.images import draw_images
from toys.runs.results import Results
from toys.worlds.vision.sprites import as_pictures

from .spec import KINDS, Settings, condition, error, radii


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield reconstruction_chart(s, results)
    yield limits_chart(s, results)


def each_kind(name: str) -> dict[str, str]:
    return {label: f"{kind}/{name}" for kind, label in KINDS.items()}


def reconstruction_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"(a) The eigenvalues of seed {results.measured_seeds[0]}. (b) Pictures that were read "
        "pixel by pixel, and rebuilt from the last state. (c) How hard the state is to invert, "
        "against the eigenvalues' least modulus. A value of 16 means singular."
    )
    chart = Chart("reconstruction", caption, results, columns=3, height=1.7, legend=3)
    panel = chart.panel("Eigenvalues", x="Real part", y="Imaginary part")
    for kind in ("complex", "real"):
        panel.scatter(results[f"{kind}/eigenvalues"][0], KINDS[kind], size=2 + 2 * (kind == "real"))
    panel.axes.set(aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])

    rows = {"Input": "pictures", "Complex": "complex/pictures", "Real": "real/pictures"}
    grey = np.stack([results[name][0] for name in rows.values()])
    panel = chart.panel("Rebuilt")
    draw_images(panel, as_pictures(grey[..., None].repeat(3, -1)))
    panel.axes.set_yticks(range(len(rows)), [*rows])

    series = {KINDS[kind]: f"{kind}/condition-by-radius" for kind in ("complex", "real")}
    panel = chart.panel("Conditioning", x="Least modulus", y=condition)
    panel.curves(radii(s), series, marked=True)
    return chart


def limits_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Squared error on Gaussian sequences, as a fraction of their variance: (a) by position in "
        "the sequence, (b) by the eigenvalues' least modulus, and (c) by how many real numbers the "
        "state has for each input."
    )
    chart = Chart("limits", caption, results, columns=3, share_rows=True, legend=3)
    positions = np.arange(s.world.side**2)
    chart.panel(x="Position", y=error).curves(positions, each_kind("by-position"))
    for label, x, name in (
        ("Least modulus", radii(s), "radius"),
        ("Size of the state", sorted(s.analysis.sizes), "size"),
    ):
        chart.panel(x=label, y=error).curves(x, each_kind(f"error-by-{name}"), marked=True)
    return chart
