"""The shell command that remakes a run or a sweep."""

import shlex
from pathlib import Path

from toys.errors import InputError
from toys.runs.results import Results
from toys.runs.settings import as_text, flatten
from toys.runs.sweeps.grid import join_values
from toys.runs.sweeps.stored import Sweep


def remake(stored: Results | Sweep, out: str) -> str:
    """The shell command that makes a run or a sweep again in `out`."""
    if isinstance(stored, Sweep):
        axes = {key: [value] for key, value in stored.fixed.items()} | stored.grid
        verb, changes = "sweep", [f"{key}={join_values(values)}" for key, values in axes.items()]
    else:
        verb, preset = "run", _preset_settings(stored)
        changes = [
            f"{key}={as_text(value)}"
            for key, value in stored.settings.items()
            if key not in preset or preset[key] != value
        ]
    seeds = ["--seeds", str(len(stored.seeds)), "--first-seed", str(stored.seeds[0])]
    name = as_argument(stored.file or stored.experiment)
    return shlex.join(
        ["toys", verb, name, *changes, "--preset", stored.preset, *seeds, "--out", out]
    )


def as_argument(path: str | Path) -> str:
    """A path that cannot be taken for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def _preset_settings(results: Results) -> dict[str, object]:
    try:
        return flatten(results.source.settings(results.preset))
    except InputError:
        return {}  # the preset has been edited away, so every setting is spelled out
