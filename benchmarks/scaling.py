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

import toys
from toys.runs.loading.request import make_request

_FEW_STEPS = ["train.steps=20", "probe.steps=20", "model.layers=2", "--seeds=2"]
_ONE_ROW = ["origins-linear", "world.concepts=5"]
# The arguments of `toys run`, and then the one that grows, with its usual value.
CASES = {
    "steps": ([*_ONE_ROW, "--seeds=2"], "train.steps", 75_000),
    "seeds": ([*_ONE_ROW, "train.steps=20000"], "--seeds", 6),
    "probe data": (["othello-linear", *_FEW_STEPS], "analysis.games", 2048),
}


def memory_bytes(process: psutil.Process, copies: int = 1) -> int:
    """Of it and so many copies of its workers. On Linux, shared pages count once."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            held = each.memory_full_info()
            total += getattr(held, "pss", held.rss) * (1 if each is process else copies)
    return total


def cost_of(arguments: list[str], copies: int = 1) -> dict[str, float]:
    """Wall time and peak memory of `toys run`, with an empty cache."""
    command = [sys.executable, "-m", "toys", "run", "--device=cpu", *arguments]
    with tempfile.TemporaryDirectory() as folder:
        began, peak = time.monotonic(), 0
        process = psutil.Popen(
            command, stdout=sys.stderr, cwd=folder, env=os.environ | {"TOYS_CACHE_DIR": folder}
        )
        while process.poll() is None:
            peak = max(peak, memory_bytes(process, copies))
            time.sleep(0.5)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return {"seconds": round(time.monotonic() - began, 1), "gigabytes": round(peak / 1e9, 2)}


def quick_gigabytes(name: str) -> float:
    """For two workers, from one that takes one seed through a few steps at `quick`'s sizes."""
    settings = toys.describe(name)["settings"]
    few = []
    for key in (key for key in settings if key.endswith((".steps", ".root_steps"))):
        with suppress(toys.InputError):  # a part that is switched off
            make_request(name, {key: 20})
            few.append(f"{key}=20")
    return cost_of([name, *few, "--seeds=1", "--workers=1"], copies=2)["gigabytes"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("names", nargs="*", help="instead, the memory of these quick runs")
    names = parser.parse_args().names
    found: dict[str, Any] = {name: quick_gigabytes(name) for name in names}
    for name, (fixed, key, usual) in ({} if names else CASES).items():
        found[name] = {n: cost_of([*fixed, f"{key}={n}"]) for n in (usual, 10 * usual)}
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
