"""Where one seed of a `quick` run spends a core's time, without training it to the end.

Each job takes a second of real steps. The untrained models are then measured and drawn.
"""

import json
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import numpy as np
import psutil

from toys.runs.execution.plan import Plan
from toys.runs.execution.tasks import measure
from toys.runs.loading.request import make_request
from toys.runs.rehearsal import as_if_trained
from toys.runs.reporting.drawing import charts_of, draw
from toys.runs.runner import plan_for
from toys.runs.shipped import shipped_run
from toys.training.checkpoints import Checkpoint, Store
from toys.training.job import Trained
from toys.training.loop import Group, Member
from toys.training.program import Inputs

_COMPILING = ("jaxpr_to_mlir_module_duration", "backend_compile_duration")
_SECONDS_OF_STEPS = 1.0


class Clock:
    """Seconds by part. Those that JAX spends compiling go to `compiling PART`."""

    def __init__(self) -> None:
        self.seconds, self._compiling = Counter[str](), 0.0
        jax.monitoring.register_event_duration_secs_listener(self._note)

    def _note(self, event: str, duration_secs: float, **_: Any) -> None:
        self._compiling += duration_secs * event.endswith(_COMPILING)

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        began, self._compiling = time.perf_counter(), 0.0
        yield
        spent: Any = {f"compiling {part}": self._compiling}
        self.seconds.update(spent | {part: time.perf_counter() - began - self._compiling})


def step_seconds(group: Group, clock: Clock) -> float:
    """Of one step, by the training loop's own call."""
    program = group.program
    count = min(program.chunk_steps, int(_SECONDS_OF_STEPS / program.step_seconds) + 1)
    with clock.timing("first call"):
        group.advance(count, of_a_whole_chunk=True)
    began, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < _SECONDS_OF_STEPS:
        group.advance(count, of_a_whole_chunk=True)
        calls += 1
    return elapsed / (calls * count)


def time_job(plan: Plan, name: str, parents: dict[str, Any], clock: Clock, folder: Path) -> None:
    program, store = plan.program(name), Store(folder / name, "")
    with clock.timing("setting up"):
        inputs: Any = np.uint32(0), plan.data(name, 0), parents
        group = Group(program, [Member(Inputs(*inputs), store)], jax.devices()[:1])
        store.save(Checkpoint(0, group.state), finished=True)
        store.load(program)
    whole_run: Any = {"steps": program.job.steps and program.job.steps * step_seconds(group, clock)}
    if program.job.record:
        record = partial(group.compiled.record, group.state, group.inputs, np.int32(0))
        with clock.timing("first call"):
            jax.block_until_ready(record())
        began = time.perf_counter()
        jax.block_until_ready(record())
        whole_run["recording"] = (time.perf_counter() - began) * len(program.stops)
    clock.seconds.update(whole_run)


def breakdown(name: str, folder: Path) -> dict[str, float]:
    """Starting, compiling and drawing are paid once, and the other times for each seed."""
    clock, request, process = Clock(), make_request(name), psutil.Process()
    (plan := plan_for(request)).trace()
    starting, idle = time.time() - process.create_time(), process.memory_info()
    trained: dict[str, Trained] = {}
    for job in plan.jobs:
        parents = {role: trained[each].model for role, each in plan.jobs[job].parents.items()}
        time_job(plan, job, parents, clock, folder)
        trained[job] = as_if_trained(plan, job, 0, parents)
    with clock.timing("measuring"), warnings.catch_warnings(action="ignore"):
        measure(plan, trained, 0)
    if shipped := shipped_run(request.experiment):
        with clock.timing("drawing"):
            draw(partial(charts_of, shipped), folder / "figures")
    parts = clock.seconds
    return {
        "starting": starting,
        "compiling": parts["compiling setting up"] + parts["compiling first call"],
        "steps": parts["steps"],
        "between steps": parts["setting up"] + parts["recording"],
        "compiling measurements": parts["compiling measuring"],
        "measuring": parts["measuring"],
        "drawing": parts["drawing"],
        "idle bytes": idle.rss,
        "shared bytes": getattr(idle, "shared", 0),
    }


if __name__ == "__main__":
    from toys.runs.storage.compilation_cache import keeping_programs

    with TemporaryDirectory() as scratch, keeping_programs(True):
        print(json.dumps(breakdown(sys.argv[1], Path(scratch))))
