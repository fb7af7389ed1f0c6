"""Finding the numbers in which a sweep's cells differ, so that they can share their programs."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from toys.errors import InputError, RunError
from toys.runs.runner import plan_for
from toys.runs.sweeps.grid import Grid
from toys.training.sharing import Constants, Positions, constants, differing


def numeric_keys(grid: Grid) -> list[str]:
    """The swept settings that take several real numbers. Counts change a program's shapes."""

    def is_real(value: Any) -> bool:
        return any(map(is_real, value)) if isinstance(value, list) else isinstance(value, float)

    return [key for key, values in grid.values.items() if sum(map(is_real, values)) > 1]


def varying_numbers(grid: Grid) -> Callable[[int], list[Positions]]:
    """For a cell, where each of its jobs differs from the cells that are alike in all but numbers.

    Three of those cells are traced, in case one has another program, as a dropout of 0 does.
    """
    others = grid.values.keys() - numeric_keys(grid)
    points = [grid.point(request) for request in grid.requests]

    @lru_cache(maxsize=16)
    def constants_by_job(cell: int) -> list[Constants]:
        with suppress(InputError, RunError):  # which that cell reports when its turn comes
            plan = plan_for(grid.requests[cell])
            with plan.experiment.explaining_errors("tracing its jobs"):
                return [constants(plan.program(name)) for name in plan.jobs]
        return []

    def varying(cell: int) -> list[Positions]:
        alike = [i for i, p in enumerate(points) if all(p[k] == points[cell][k] for k in others)]
        if len(alike) == 1:
            return []
        traced = [constants_by_job(i) for i in (*alike[:2], alike[-1])]
        whole = [jobs for jobs in traced if len(jobs) == len(traced[-1])]
        return [differing(job) for job in zip(*whole, strict=True)]

    return varying
