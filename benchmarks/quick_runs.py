"""Each `quick` run's time outside training steps and its memory, beside what `--dry-run` says."""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from rich.console import Console
from rich.table import Table

import toys
from toys.runs.execution.backends.processes import environment_for
from toys.runs.loading.catalog import built_in

ROOT = Path(__file__).parents[1]
COSTS = ROOT / "figures/costs.json"
WORKERS = 2
_COLUMNS = ("Run", "Projected s", "Outside steps", "Measuring", "Shipped s", "Dry run / shipped")
_COLUMNS += ("GB", "Dry run / GB")


def measured(name: str) -> dict[str, float]:
    """`benchmarks.breakdown` in a process like a worker, with an empty cache."""
    with TemporaryDirectory() as cache:
        environment = os.environ | environment_for() | {"TOYS_CACHE_DIR": cache}
        command, peak = [sys.executable, "-m", "benchmarks.breakdown", name], 0
        process = psutil.Popen(command, stdout=subprocess.PIPE, cwd=ROOT, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.1)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        found = json.load(process.stdout)
    found["worker bytes"] = peak - found.pop("shared bytes")
    return {part: round(value, 1) for part, value in found.items()}


def row(name: str, cost: dict[str, float]) -> list[str]:
    shipped, estimate = toys.load(name), toys.estimate(name, workers=WORKERS, device="cpu")
    rounds = len(shipped.seeds) / WORKERS
    measuring = ceil(rounds) * cost["measuring"] + cost["compiling measurements"]
    outside = cost["starting"] + cost["compiling"] + measuring + cost["drawing"]
    outside += rounds * cost["between steps"]
    whole = outside + rounds * cost["steps"]
    memory = cost["idle bytes"] + WORKERS * cost["worker bytes"]
    # A run that took some of its models from another paper's run did not pay for them.
    ratio = "shares models" if shipped.reused else f"{estimate.seconds / shipped.seconds:.2f}"
    times = f"{whole:.0f}", f"{outside / whole:.0%}", f"{measuring / whole:.0%}"
    sizes = f"{memory / 1e9:.1f}", f"{estimate.memory_bytes / memory:.2f}"
    return [name, *times, f"{shipped.seconds:.0f}", ratio, *sizes]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quick_runs", description=__doc__)
    parser.add_argument("names", nargs="*", help="some papers; by default all")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--store", action="store_true", help="keep the costs for --dry-run")
    choice.add_argument("--stored", action="store_true", help="use the costs that are kept")
    options, table = parser.parse_args(), Table(*_COLUMNS)
    for name in options.names or built_in():
        cost = json.loads(COSTS.read_bytes())[name] if options.stored else measured(name)
        if options.store:
            costs = json.loads(COSTS.read_bytes()) | {name: cost}
            COSTS.write_text(json.dumps(costs, indent=1, sort_keys=True) + "\n", encoding="utf-8")
        table.add_row(*row(name, cost))
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
