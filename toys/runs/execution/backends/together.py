"""The cells of a sweep in this process, where those that share a program train in one `vmap`."""

from dataclasses import dataclass, field

from toys.errors import out_of_memory
from toys.runs.execution.backends.local import Done, InProcess, OnStep
from toys.runs.execution.tasks import TrainTask
from toys.training.program import Program


@dataclass
class Queue:
    """The cells whose training waits for company, and the memory that one group may fill."""

    group_bytes: int
    waiting: list["Together"] = field(default_factory=list)


class Together(InProcess):
    """One cell's pool. It passes once before each training, so that the other cells can join it."""

    def __init__(self, queue: Queue) -> None:
        super().__init__()
        self._queue, self._trained = queue, False

    def wait(self, on_step: OnStep) -> Done | None:  # type: ignore[override]  # as a Pool
        task = self._tasks[0]
        if not isinstance(task, TrainTask):
            return super().wait(on_step)
        if not self._trained and self not in self._queue.waiting:
            self._task, self._on_step = task, on_step
            self._queue.waiting.append(self)
            return None
        while not self._trained:
            if len(group := self._group()) == 1:
                self._queue.waiting.remove(self)
                return super().wait(on_step)
            self._train(group)
        self._trained = False
        return Done(self._tasks.pop(), {})

    def close(self) -> None:
        super().close()
        if self in self._queue.waiting:
            self._queue.waiting.remove(self)

    @property
    def _program(self) -> Program:
        return self._runner.plan.to_train(self._task.units[0][0])

    @property
    def _bytes(self) -> int:
        return self._runner.memory_bytes(self._task)

    def _group(self) -> list["Together"]:
        if self._program.fills_an_accelerator:
            return [self]
        digest, others = self._program.digest, (e for e in self._queue.waiting if e is not self)
        group = [self]
        for each in (each for each in others if each._program.digest == digest):
            if sum(member._bytes for member in (*group, each)) <= self._queue.group_bytes:
                group.append(each)
        return group

    def _train(self, group: list["Together"]) -> None:
        def report(step: int) -> None:
            for each in group:
                each._on_step(each._task, step)

        members = [member for each in group for member in each._runner.members(each._task)]
        try:
            self._runner.train(self._task, members, report)
        except Exception as error:
            if not out_of_memory(error):
                raise
            self._queue.group_bytes = sum(each._bytes for each in group) // 2
            return
        for each in group:
            each._trained = True
            self._queue.waiting.remove(each)
