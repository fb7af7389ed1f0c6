"""The options that a Slurm job is submitted with: ours, the user's variables, and --sbatch."""

import os
from collections.abc import Mapping
from typing import Any

# sbatch's variables are mostly named after its options.
_OPTION_OF = {"timelimit": "time", "mem_per_node": "mem"}
# submitit and we rely on our own values of these.
_OURS = {"job_name", "output", "error", "open_mode", "export", "signal", "array_inx", "wait"}
_OURS |= {"requeue", "no_requeue"}
_MEMORY = {"mem", "mem_per_cpu", "mem_per_gpu"}  # which exclude each other


def _option(variable: str) -> str:
    name = variable.partition("_")[2].lower()
    return _OPTION_OF.get(name, name)


def _given(sbatch: Mapping[str, str | int]) -> dict[str, Any]:
    """An option with no value is a flag."""
    return {key.replace("-", "_"): True if value == "" else value for key, value in sbatch.items()}


def passed_variables(sbatch: Mapping[str, str | int]) -> dict[str, str]:
    """The variables that submitit would clear, and plain sbatch would obey.

    A variable overrides a job's script, so those for options that were given are left out.
    """
    taken = _OURS | _given(sbatch).keys()
    if any(option.startswith("mem") for option in taken):
        taken |= _MEMORY
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith("SBATCH_") or name in ("SLURM_CONF", "SLURM_CLUSTERS")
        if _option(name) not in taken
    }


def chosen(sbatch: Mapping[str, str | int]) -> dict[str, Any]:
    """Every option that the user has set, in either way."""
    from_variables = {_option(name): value for name, value in passed_variables(sbatch).items()}
    return from_variables | _given(sbatch)


def script_options(
    sbatch: Mapping[str, str | int], name: str, memory_bytes: int, *, gpu: bool
) -> dict[str, Any]:
    """A job's options apart from its time. A default gives way to any option that excludes it."""
    theirs = chosen(sbatch)
    options: dict[str, Any] = {"job_name": name, "export": "ALL", "requeue": True}
    options["ntasks_per_node"] = 1
    if "cpus_per_gpu" not in theirs:
        options["cpus_per_task"] = 4 if gpu else 1
    if not theirs.keys() & _MEMORY:
        options["mem"] = f"{memory_bytes >> 20}M"
    if gpu and not any(key.startswith(("gres", "gpus")) for key in theirs.keys() - {"gres_flags"}):
        options["gres"] = "gpu:1"
    return options | {key: value for key, value in _given(sbatch).items() if key != "time"}
