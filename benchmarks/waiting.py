"""How long a user waits for short commands, each with an empty cache. Prints seconds as JSON."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toys.runs.loading.catalog import built_in

DEMO = "superposition"


def seconds(folder: str, *arguments: str, status: int = 0) -> float:
    """Of a `toys` command that works in a folder, and keeps its cache there."""
    command, began = [sys.executable, "-m", "toys", *arguments], time.monotonic()
    environment = os.environ | {"TOYS_CACHE_DIR": folder, "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        raise ChildProcessError(done.stderr)
    return round(time.monotonic() - began, 1)


def demo() -> dict[str, float]:
    with TemporaryDirectory() as folder:
        return {
            "first": seconds(folder, "run", DEMO),
            "repeated": seconds(folder, "run", DEMO),
            "one more seed": seconds(folder, "run", DEMO, "--seeds=7"),
        }


def smoke() -> dict[str, float]:
    each = {}
    for name in built_in():
        with TemporaryDirectory() as folder:
            each[name] = seconds(folder, "run", name, "--preset=smoke")
    return {"median": statistics.median(each.values()), "slowest": max(each.values())} | each


def refusal() -> float:
    with TemporaryDirectory() as folder:
        too_large = "concept-erasure", "world.points=1e6", "world.width=4096"
        return seconds(folder, "run", *too_large, status=2)


def sweep() -> dict[str, dict[str, float]]:
    """The programs that are compiled, which the cache holds afterwards."""
    found = {}
    for cells in (2, 12):
        rates = ",".join(str(n / 1000) for n in range(1, cells + 1))
        with TemporaryDirectory() as folder:
            took = seconds(folder, "sweep", DEMO, f"train.learning_rate={rates}", "--preset=smoke")
            programs = len(list(Path(folder).glob("programs/*/*-cache")))
        found[f"{cells} cells"] = {"seconds": took, "programs": programs}
    return found


CASES: dict[str, Callable[[], Any]] = {f.__name__: f for f in (demo, smoke, refusal, sweep)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.waiting", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(CASES)}; by default all")
    names = parser.parse_args().names or list(CASES)
    for name in set(names) - CASES.keys():
        parser.error(f"there is no case {name!r}")
    print(json.dumps({name: CASES[name]() for name in names}, indent=1))


if __name__ == "__main__":
    main()
