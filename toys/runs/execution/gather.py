"""Putting the seeds' measurements together into a run's results."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import jax
import numpy as np

from toys.errors import RunError
from toys.runs.execution.placement import Placement
from toys.runs.execution.tasks import DOUBTS
from toys.runs.judging.conclusions import conclusions
from toys.runs.judging.verdicts import metrics_used
from toys.runs.loading.request import Request
from toys.runs.schema import Difference, Divergence, StoredRun
from toys.runs.settings import flatten, guessed
from toys.runs.storage.digests import PACKAGES


def environment(placement: Placement, workers: int, trained_on: Iterable[str]) -> dict[str, Any]:
    """The versions and devices that `results.json` records."""
    device, resources = placement.name, placement.resources
    precision = os.environ.get("JAX_DEFAULT_MATMUL_PRECISION", "the device's default")
    return {
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "platform": f"{platform.system()} {platform.machine()}",
        "device": device,
        "trained_on": sorted(trained_on),
        "workers": workers,
        "cluster": resources.cluster,
        "deterministic": resources.deterministic,
        "precision": ("float64" if jax.config.read("jax_enable_x64") else "float32")
        + ("" if "cpu" in device else f"; matmuls in training at {precision}"),
    }


def gather(
    request: Request,
    measured: Mapping[int, Mapping[str, np.ndarray]],
    diverged: Sequence[Divergence],
    **facts: Any,
) -> tuple[StoredRun, dict[str, np.ndarray]]:
    """Join the seeds' measurements, and judge them.

    Scalars become metrics, with None for a seed that has none; the rest become arrays.
    """
    experiment, claims = request.experiment, request.experiment.claims(request.settings)
    stacked = _stack([measured[seed] for seed in request.seeds if seed in measured])
    # With every seed lost, nothing was measured, and the claims are still to be listed.
    scalars = [name for name, rows in stacked.items() if rows.ndim == 1]
    metrics = {
        name: [
            _number(measured[seed][name]) if seed in measured else None for seed in request.seeds
        ]
        for name in (scalars if measured else sorted(metrics_used(claims)))
    }
    results = StoredRun(
        experiment=experiment.name,
        file=experiment.file,
        preset=request.preset,
        scale=request.scale,
        settings=flatten(request.settings),
        guessed=guessed(request.settings),
        differences=[
            Difference(setting=key, ours=ours, paper=paper)
            for key, (ours, paper) in request.differences.items()
        ],
        seeds=list(request.seeds),
        diverged=sorted(diverged, key=lambda each: (each.seed, each.job)),
        metrics=metrics,
        warnings=sorted({str(doubt) for seed in measured.values() for doubt in seed[DOUBTS]}),
        **conclusions(experiment, claims, metrics, request.preset, request.differences, diverged),
        **facts,
    )
    return results, {name: rows for name, rows in stacked.items() if rows.ndim > 1}


def _number(value: np.ndarray) -> float | None:
    return float(value) if np.isfinite(value) else None


def _stack(seeds: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    stacked = {}
    for name in dict.fromkeys(name for seed in seeds for name in seed if name != DOUBTS):
        if len({seed[name].shape if name in seed else None for seed in seeds}) > 1:
            raise RunError(f"The measurement {name!r} must have the same shape for every seed.")
        stacked[name] = np.stack([seed[name] for seed in seeds])
    return stacked
