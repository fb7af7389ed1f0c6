"""How a run's time and peak memory grow when its steps, seeds or probe data grow tenfold."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

import psutil

_FEW_STEPS = ["train.steps=20", "probe.steps=20", "model.layers=2", "--seeds=2"]
_ONE_ROW = ["origins-linear", "world.concepts=5"]
# The arguments of `toys run`, and then the one that grows, with its usual value.
CASES = {
    "steps": ([*_ONE_ROW, "--seeds=2"], "train.steps", 75_000),
    "seeds": ([*_ONE_ROW, "train.steps=20000"], "--seeds", 6),
    "probe data": (["othello-linear", *_FEW_STEPS], "analysis.games", 2048),
}


def memory_bytes(process: psutil.Process) -> int:
    """Of it and its workers. On Linux, shared pages count once."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            held = each.memory_full_info()
            total += getattr(held, "pss", held.rss)
    return total


def cost_of(arguments: list[str]) -> dict[str, float]:
    """Wall time and peak memory of `toys run`, with an empty cache."""
    command = [sys.executable, "-m", "toys", "run", "--device=cpu", *arguments]
    with tempfile.TemporaryDirectory() as folder:
        began, peak = time.monotonic(), 0
        process = psutil.Popen(
            command, stdout=sys.stderr, cwd=folder, env=os.environ | {"TOYS_CACHE_DIR": folder}
        )
        while process.poll() is None:
            peak = max(peak, memory_bytes(process))
            time.sleep(0.5)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return {"seconds": round(time.monotonic() - began, 1), "gigabytes": round(peak / 1e9, 2)}


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__).parse_args()
    found: dict[str, Any] = {}
    for name, (fixed, key, usual) in CASES.items():
        found[name] = {n: cost_of([*fixed, f"{key}={n}"]) for n in (usual, 10 * usual)}
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
