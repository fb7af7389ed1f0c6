"""The verdicts and measurements of a run or a sweep as tidy CSV."""

from collections.abc import Iterator
from typing import Any

from toys.plotting.spreadsheets import as_csv
from toys.runs.results import Results, Summary
from toys.runs.settings import as_text
from toys.runs.sweeps.stored import Sweep

_CLAIMS = ("claim", "verdict", "rule", "kind", "mean", "low", "high", "rule_verdict", "note")
_METRICS = ("metric", "seed", "value")


def run_sheets(results: Results) -> dict[str, str]:
    return {
        "claims.csv": as_csv(_CLAIMS, _claim_rows(results)),
        "metrics.csv": as_csv(_METRICS, _metric_rows(results)),
    }


def sweep_sheets(sweep: Sweep) -> dict[str, str]:
    """The same columns, after one for each swept setting."""
    claims: list[tuple[Any, ...]] = []
    metrics: list[tuple[Any, ...]] = []
    for cell, run in zip(sweep.cells, sweep.runs, strict=True):
        point = [v if type(v) in (int, float) else as_text(v) for v in cell.values.values()]
        lost = [(None, "no result", *[None] * (len(_CLAIMS) - 3), cell.error)]
        claims += [(*point, *row) for row in (_claim_rows(run) if run else lost)]
        metrics += [(*point, *row) for row in (_metric_rows(run) if run else ())]
    return {
        "claims.csv": as_csv((*sweep.grid, *_CLAIMS), claims),
        "metrics.csv": as_csv((*sweep.grid, *_METRICS), metrics),
    }


def _claim_rows(results: Results) -> Iterator[tuple[Any, ...]]:
    for claim in results.claims:
        kinds = ["headline"] + ["rule"] * (len(claim.rules) - 1) + ["check"] * len(claim.requires)
        for kind, each in zip(kinds, [*claim.rules, *claim.requires], strict=True):
            numbers = estimate_of(each)
            yield claim.id, claim.verdict, each.rule, kind, *numbers, each.verdict, claim.note


def _metric_rows(results: Results) -> Iterator[tuple[Any, ...]]:
    for name, values in results.metrics.items():
        yield from ((name, *pair) for pair in zip(results.seeds, values, strict=True))


def estimate_of(summary: Summary | None) -> tuple[float | None, ...]:
    """The mean, low and high."""
    return (summary.mean, *(summary.interval or (None, None))) if summary else (None,) * 3
