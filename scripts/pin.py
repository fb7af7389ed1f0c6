"""Record what a smoke run stores, which the tests then hold its experiment to.

Usage: python scripts/pin.py RUN ... Each RUN is the folder of a run of the smoke preset.
It replaces any earlier record, so use it only for a new paper or for a deliberate change.
"""

import hashlib
import json
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np

from toys.runs.storage.machine import instruction_set

PINNED = Path(__file__).resolve().parents[1] / "tests/experiments/pinned"


def arithmetic() -> str:
    """A digest that is the same wherever numbers are rounded alike."""
    libraries = ("jaxlib", "flax", "optax", "numpy", "scipy", "scikit-learn")
    text = " ".join([instruction_set(), *map(version, libraries)])
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def parameter_paths(job: Path) -> str:
    """The names under which a job's last checkpoint of seed 0 keeps its state."""
    metadata = json.loads((max(job.glob("seed-0/step-*")) / "arrays/_METADATA").read_bytes())
    paths = (each["key_metadata"][0]["key"] for each in metadata["tree_metadata"].values())
    return " ".join(sorted(path for path in paths if path.startswith("state.")))


def record_of(run: Path) -> dict:
    """The jobs, parameter paths, array shapes and metrics of a run's seed 0."""
    stored = json.loads((run / "results.json").read_bytes())
    with np.load(run / "arrays.npz") as arrays:
        shapes = {name: str(arrays[name].shape[1:]) for name in sorted(arrays)}
    return {
        "experiment": stored["experiment"],
        "arithmetic": arithmetic(),
        "jobs": {job.name: parameter_paths(job) for job in sorted(run.glob("checkpoints/*"))},
        "arrays": shapes,
        "metrics": {name: values[0] for name, values in sorted(stored["metrics"].items())},
    }


def main(*runs: str) -> None:
    for run in runs:
        record = record_of(Path(run))
        text = json.dumps(record, indent=1) + "\n"
        (PINNED / f"{record['experiment']}.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
