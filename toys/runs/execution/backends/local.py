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
from typing import Any, Literal, NamedTuple, Protocol

from toys.errors import out_of_memory
from toys.runs.execution.backends.replies import raise_if_fatal
from toys.runs.execution.plan import Plan
from toys.runs.execution.tasks import Measurements, Task, TaskRunner
from toys.runs.storage.machine import visible_cores

OnStep = Callable[[Task, int], None]
Compiling = Literal["optimised", "unoptimised"]

_ONE_THREAD = {
    "JAX_PLATFORMS": "cpu",
    # At these sizes a second thread buys little, and one thread gives the same bits on any count.
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "JAX_NUM_CPU_DEVICES": "1",
}
# glibc otherwise returns each step's buffers to the system and faults them in again.
KEEP_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(2**32 - 1),
    "MALLOC_MMAP_THRESHOLD_": str(2**32 - 1),
    "MALLOC_TOP_PAD_": str(2**28),
    "MALLOC_ARENA_MAX": "1",
}
_XLA_FLAGS = {
    "optimised": "--xla_cpu_prefer_vector_width=512",  # narrower processors ignore it
    # A few steps are nearly all compilation, which takes half as long without optimising.
    "unoptimised": "--xla_backend_optimization_level=0",
}


def environment_for(compiling: Compiling = "optimised") -> dict[str, str]:
    """What a CPU worker's environment has beyond ours."""
    flags = f"{_XLA_FLAGS[compiling]} {os.environ.get('XLA_FLAGS', '')}"
    return _ONE_THREAD | KEEP_MEMORY | {"XLA_FLAGS": flags, "PYTHONPATH": os.pathsep.join(sys.path)}


class Done(NamedTuple):
    """A task that has ended, with its measurements or the reason that it failed."""

    task: Task
    measurements: Measurements
    failure: str | None = None  # how its process died, if it did; other tasks can go on
    out_of_memory: bool = False  # memory ran out, so a smaller group of units may succeed


class Pool(Protocol):
    """Something that carries out tasks: this process, CPU workers, or a cluster."""

    @property
    def idle(self) -> int: ...

    def prepare(self, runner: TaskRunner) -> None: ...

    def submit(self, task: Task) -> None: ...

    def wait(self, on_step: OnStep) -> Done | None:
        """A task that has ended. A cluster gives None if there is none yet, and others block."""

    def close(self) -> None: ...


class InProcess:
    """A pool that carries out one task at a time in the calling process."""

    def __init__(self) -> None:
        self._tasks: list[Task] = []

    @property
    def idle(self) -> int:
        return 1 - len(self._tasks)

    def prepare(self, runner: TaskRunner) -> None:
        self._runner = runner

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def wait(self, on_step: OnStep) -> Done:
        task = self._tasks.pop()
        try:
            return Done(task, self._runner.do(task, lambda step: on_step(task, step)))
        except Exception as error:
            if not out_of_memory(error):
                raise
            advice = "Use a smaller batch or model, or more train.passes."
            return Done(task, {}, f"Memory ran out on {task}. {advice}", out_of_memory=True)

    def close(self) -> None:
        self._tasks.clear()


class Workers:
    """A pool of CPU processes. They start at once, and import JAX while the caller plans."""

    def __init__(self, count: int, plan: Plan, compiling: Compiling, *, cache: bool) -> None:
        self._events: SimpleQueue[tuple[int, str, Any]] = SimpleQueue()
        self._busy: dict[int, Task] = {}
        self._environment = os.environ | environment_for(compiling)
        self._setup_messages: list[object] = [cache, plan.arguments]
        # Pinning only helps a full machine; on a partly used one, runs would pile onto core 0.
        self._cores: list[Any] = (
            visible_cores() if count == len(visible_cores()) else [None] * count
        )
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        for index in range(count):
            self._start(index)

    @property
    def idle(self) -> int:
        return len(self._cores) - len(self._busy)

    def prepare(self, runner: TaskRunner) -> None:
        self._setup_messages.append((runner.folder.resolve(), runner.identities))
        for index in self._processes:
            self._send(index, self._setup_messages[-1])

    def submit(self, task: Task) -> None:
        index = min(set(range(len(self._cores))) - self._busy.keys())
        if index not in self._processes:
            self._start(index)
        self._busy[index] = task
        self._send(index, task)

    def wait(self, on_step: OnStep) -> Done:
        while True:
            try:
                index, kind, content = self._events.get(timeout=1)  # lets Ctrl-C in on Windows
            except Empty:
                continue
            raise_if_fatal(kind, content, "A worker", self._busy.get(index, "its start-up"))
            if kind == "step":
                on_step(self._busy[index], content)
            elif kind == "done":
                return Done(self._busy.pop(index), content)
            else:
                status = self._stop(index)
                if task := self._busy.pop(index, None):
                    how = content or f"died (status {status})"
                    hint = "If memory ran out, lower --workers."
                    return Done(task, {}, f"A worker {how} on {task}. {hint}")

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        for index in list(self._processes):
            self._stop(index)

    def _start(self, index: int) -> None:
        self._processes[index] = process = subprocess.Popen(
            [sys.executable, "-P", "-m", "toys.runs.execution.backends.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,  # Ctrl-C reaches only the parent, which stops them
        )
        threading.Thread(target=self._listen, args=(index, process.stdout), daemon=True).start()
        for message in (self._cores[index], *self._setup_messages):
            self._send(index, message)

    def _stop(self, index: int) -> int:
        process = self._processes.pop(index)
        with suppress(OSError):
            process.stdin.close()  # type: ignore[union-attr]
        return process.wait()

    def _listen(self, index: int, stream: Any) -> None:
        with stream, suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, content = pickle.load(stream)
                self._events.put((index, kind, content))
                if kind == "died":
                    return
        self._events.put((index, "died", None))

    def _send(self, index: int, message: object) -> None:
        stream: Any = self._processes[index].stdin
        with suppress(OSError):  # a dead worker is reported by its listener
            pickle.dump(message, stream)
            stream.flush()
