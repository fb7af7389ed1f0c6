"""Where tasks run: in this process, or in single-threaded workers, one per CPU core.

The workers are plain subprocesses. Unlike `multiprocessing`, that lets each start with its own
environment, and needs no `__main__` guard in the user's script or notebook.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from toys.errors import RunError
from toys.runs.machine import visible_cores
from toys.runs.mistakes import Mistake
from toys.runs.plan import Plan
from toys.runs.settings import flatten
from toys.runs.tasks import Measurements, Task, Workbench

OnStep = Callable[[Task, int], None]

_WORKER_ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    # At these sizes a second thread buys little, and one thread gives the same bits on any count.
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc otherwise returns each step's buffers to the system and faults them in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**32 - 1),
    "MALLOC_MMAP_THRESHOLD_": str(2**32 - 1),
    "MALLOC_TOP_PAD_": str(2**28),
    "MALLOC_ARENA_MAX": "1",
}


_BRIEF_STEPS = 10


def _environment(plan: Plan, smoke: bool) -> dict[str, str]:
    environment = {**os.environ, **_WORKER_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(sys.path)}
    if smoke and all(job.steps <= _BRIEF_STEPS for job in plan.jobs.values()):
        # Such a run is nearly all compilation, which takes half as long without optimising.
        flags = environment.get("XLA_FLAGS", "")
        environment["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {flags}"
    return environment


class Pool(Protocol):
    @property
    def idle(self) -> int: ...

    def prepare(self, bench: Workbench) -> None: ...

    def submit(self, task: Task) -> None: ...

    def wait(self, on_step: OnStep) -> tuple[Task, Measurements]:
        """Block until a submitted task is done."""

    def close(self) -> None: ...


class InProcess:
    def __init__(self) -> None:
        self._tasks: list[Task] = []

    @property
    def idle(self) -> int:
        return 1 - len(self._tasks)

    def prepare(self, bench: Workbench) -> None:
        self._bench = bench

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def wait(self, on_step: OnStep) -> tuple[Task, Measurements]:
        task = self._tasks.pop()
        return task, self._bench.do(task, lambda step: on_step(task, step))

    def close(self) -> None:
        self._tasks.clear()


class Workers:
    """They start at once, and import JAX while the caller is still planning."""

    def __init__(self, count: int, plan: Plan, a_seed: int, *, smoke: bool) -> None:
        self._events: SimpleQueue[tuple[int, str, Any]] = SimpleQueue()
        self._busy: dict[int, Task] = {}
        environment = _environment(plan, smoke)
        self._processes = [self._start(index, environment) for index in range(count)]
        # Pinning only helps a full machine; on a partly used one, runs would pile onto core 0.
        pinned = visible_cores() if count == len(visible_cores()) else [None] * count
        for index, core in enumerate(pinned):
            self._send(index, core)
            self._send(index, (plan.experiment, flatten(plan.settings), a_seed))

    @property
    def idle(self) -> int:
        return len(self._processes) - len(self._busy)

    def prepare(self, bench: Workbench) -> None:
        for index in range(len(self._processes)):
            self._send(index, (bench.folder.resolve(), bench.identities))

    def submit(self, task: Task) -> None:
        index = min(set(range(len(self._processes))) - self._busy.keys())
        self._busy[index] = task
        self._send(index, task)

    def wait(self, on_step: OnStep) -> tuple[Task, Measurements]:
        while True:
            try:
                index, kind, content = self._events.get(timeout=1)  # lets Ctrl-C in on Windows
            except Empty:
                continue
            doing = self._busy.get(index, "its start-up")
            if kind == "step":
                on_step(self._busy[index], content)
            elif kind == "done":
                return self._busy.pop(index), content
            elif kind == "mistake":
                raise Mistake(content)
            elif kind == "failed":
                raise RunError(f"A worker failed on {doing}: {content}")
            else:
                raise RunError(
                    f"A worker died (status {self._processes[index].wait()}) on {doing}. If memory "
                    "ran out, lower --workers. The same command resumes the run."
                )

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.wait()
            with suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]

    def _start(self, index: int, environment: dict[str, str]) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "toys.runs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C reaches only the parent, which stops them
        )
        threading.Thread(target=self._listen, args=(index, process.stdout), daemon=True).start()
        return process

    def _listen(self, index: int, stream: Any) -> None:
        with stream, suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, content = pickle.load(stream)
                self._events.put((index, kind, content))
        self._events.put((index, "died", None))

    def _send(self, index: int, message: object) -> None:
        stream: Any = self._processes[index].stdin
        with suppress(OSError):  # a dead worker is reported by its listener
            pickle.dump(message, stream)
            stream.flush()
