"""Timing both sides of a benchmark in turns, so that a noisy minute slows them alike."""

import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from toys.runs.execution.backends.processes import KEEP_MEMORY, environment_for
from toys.runs.storage.machine import usable_cores, visible_cores


class Race(NamedTuple):
    seeds: int
    target: float
    baseline: str = "PyTorch"
    unit: str = "steps"


RACES = {
    "gru": Race(4, 2.5),
    "transformer": Race(4, 1.15),
    "lookup": Race(10, 10),
    "convnet": Race(4, 1.0),
    "othello_games": Race(4, 10, "open-spiel", "games"),
    "mazes": Race(4, 100, "maze-dataset", "mazes"),
}
_TOLERANCE = {"loss": 1e-5, "gradient": 1e-3}


class Team:
    """Processes that share the seeds out: one for each core, or one with a thread for each."""

    def __init__(self, name: str, side: str, *, threaded: bool, cleanup: ExitStack) -> None:
        seeds = range(RACES[name].seeds)
        cores: list[Any] = visible_cores()[: min(usable_cores(), len(seeds))]
        threads, cores = (len(cores), [None]) if threaded else (1, cores)
        # The baselines get our allocator settings too.
        theirs = KEEP_MEMORY | {"OMP_NUM_THREADS": str(threads), "JAX_PLATFORMS": "cpu"}
        self._lanes: list[Any] = []
        for index, core in enumerate(cores):
            mine = list(seeds[index :: len(cores)])
            brief = {"name": name, "side": side, "seeds": mine, "core": core, "threads": threads}
            lane = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.lane", json.dumps(brief)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=Path(__file__).parents[1],
                env=os.environ | (environment_for() if side == "ours" else theirs),
            )
            self._lanes.append(cleanup.enter_context(lane))
            cleanup.callback(lane.kill)
        self.first_call_seconds = max(self._answers())

    def rate(self, seconds: float) -> float:
        for lane in self._lanes:
            print(seconds, file=lane.stdin, flush=True)
        return sum(self._answers())

    def _answers(self) -> list[float]:
        lines = [lane.stdout.readline() for lane in self._lanes]
        if not all(lines):
            raise ChildProcessError("A benchmark's process failed; its error is above.")
        return [float(line) for line in lines]


def race(name: str, rounds: int, seconds: float) -> dict[str, Any]:
    """The ratio is of median rates, against whichever way of running the baseline is fastest."""
    about, found = RACES[name], dict[str, Any]()
    ways = {"ours": ("ours", False), "processes": ("eager", False)}
    if about.baseline == "PyTorch":
        from benchmarks.baselines import disagreement

        found["disagreement"] = apart = disagreement(name)
        if not all(apart[key] < most for key, most in _TOLERANCE.items()):
            raise ValueError(f"The two sides of {name} compute different things: {apart}.")
        ways |= {"threads": ("eager", True), "compiled threads": ("compiled", True)}
        ways |= {"compiled processes": ("compiled", False)}
    with ExitStack() as cleanup:
        teams = {
            way: Team(name, side, threaded=threaded, cleanup=cleanup)
            for way, (side, threaded) in ways.items()
        }
        turns = [{way: team.rate(seconds) for way, team in teams.items()} for _ in range(rounds)]
    rates = {way: [turn[way] for turn in turns] for way in teams}
    medians = {way: statistics.median(each) for way, each in rates.items()}
    ours, best = medians.pop("ours"), max(medians, key=medians.__getitem__)
    return (
        about._asdict()
        | {"ratio": ours / medians[best], "ours": ours, "theirs": medians[best], "best": best}
        | {"first_call_seconds": {way: team.first_call_seconds for way, team in teams.items()}}
        | {"rates_per_second": rates}
        | found
    )
