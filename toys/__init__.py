"""Rerun papers on how networks represent concepts, in toy worlds where the truth is known."""

from toys import _released

_released.install()  # before any of the modules whose former names it restores

from toys.errors import InputError, RunError
from toys.runs.api import describe, estimate, experiments, inspect, run, sweep, train, write_config
from toys.runs.loading.templates import new
from toys.runs.pretrained import pretrained
from toys.runs.results import Results, load
from toys.runs.storage.cache_listing import cache
from toys.runs.sweeps.stored import Sweep, load_sweep
from toys.runs.writeup.api import export, plot, report
from toys.runs.writeup.metric_tables import table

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
    "pretrained",
    "report",
    "run",
    "sweep",
    "table",
    "train",
    "write_config",
]
