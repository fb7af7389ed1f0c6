"""Where tasks run: in this process, or in single-threaded workers, one per CPU core.

The workers are plain subprocesses. Unlike `multiprocessing`, that lets each start with its own
environment, and needs no `__main__` guard in the user's script or notebook.
"""

import pickle
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

from toys.errors import out_of_memory
from toys.runs.execution.backends.processes import Compiling, start_worker, xla_flags
from toys.runs.execution.backends.replies import raise_if_fatal
from toys.runs.execution.plan import Plan
from toys.runs.execution.tasks import Measurements, Task, TaskRunner
from toys.runs.storage.machine import visible_cores

OnStep = Callable[[Task, int], None]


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
        """A task that has ended, or None from a pool that lets other runs go on meanwhile."""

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
        self._flags = xla_flags(compiling)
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
        self._processes[index] = process = start_worker()
        threading.Thread(target=self._listen, args=(index, process.stdout), daemon=True).start()
        for message in ((self._cores[index], self._flags), *self._setup_messages):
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
