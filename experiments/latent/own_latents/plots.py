"""The figures, drawn from stored measurements."""

from collections.abc import Iterator

from toys.plotting.charts import Chart
from toys.runs.results import Results

from .spec import CONTEXTS, SHALLOWEST, Settings, accuracy, multiples


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield collapse_chart(s, results)
    yield depth_chart(s, results)


def collapse_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"How well the symbols below the root are recovered, in grammars of depth {s.world.depth} "
        "with m rules for each symbol. (a) By the number of samples P. (b) The same curves against "
        "P / vm³, with the learner that predicts tokens as a mean over m."
    )
    chart = Chart("collapse", caption, results, columns=2, share_rows=True, legend=6)
    raw, scaled = (chart.panel(x=x, y=accuracy) for x in ("Samples P", "P / vm³"))
    for index, m in enumerate(sorted(s.world.synonyms)):
        curve = results["latents/by-m"][:, index]
        raw.curve(multiples(s) * s.world.symbols * m**3, curve, f"m = {m}", marked=True)
        scaled.curve(multiples(s), curve, f"m = {m}", marked=True)
    scaled.curve(multiples(s), results["tokens/by-m"].mean(1), "Tokens", "control", marked=True)
    for panel in (raw, scaled):
        panel.logarithmic("x")
    return chart


def depth_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Grammars of each depth L, with m = {min(s.world.synonyms)}. The learner predicts (a) its "
        "own latents or (b) tokens."
    )
    chart = Chart("depths", caption, results, columns=2, share_rows=True, legend=4)
    for context, title in CONTEXTS.items():
        by_depth = results[f"{context}/by-depth"].swapaxes(0, 1)
        series = {f"L = {depth}": each for depth, each in enumerate(by_depth, SHALLOWEST)}
        chart.panel(title, x="P / vm³", y=accuracy).curves(
            multiples(s), series, marked=True, log="x"
        )
    return chart
