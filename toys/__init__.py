"""Rerun papers on how networks represent concepts, in toy worlds where the truth is known."""

from toys.errors import InputError, RunError
from toys.runs.api import describe, estimate, experiments, inspect, run, sweep, write_config
from toys.runs.cached import cache
from toys.runs.results import Results, load
from toys.runs.starting import new
from toys.runs.sweeps.stored import Sweep, load_sweep
from toys.runs.writeup.api import export, plot, report

__all__ = [
    "InputError",
    "Results",
    "RunError",
    "Sweep",
    "cache",
    "describe",
    "estimate",
    "experiments",
    "export",
    "inspect",
    "load",
    "load_sweep",
    "new",
    "plot",
    "report",
    "run",
    "sweep",
    "write_config",
]
