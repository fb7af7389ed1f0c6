"""A worker process. It reads pickled tasks on standard input and answers on standard output."""

import os
import pickle
import sys
import threading
import warnings
from queue import SimpleQueue
from typing import Any

from toys.runs.execution.backends.replies import reply_for


def _listen(messages: "SimpleQueue[Any]") -> None:
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)  # the parent is gone, even if by SIGKILL, so stop at once


def main() -> None:
    """Carry out the tasks that arrive on standard input, and reply to each."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # an experiment's own prints must not land among the replies

    def reply(kind: str, content: object) -> None:
        pickle.dump((kind, content), replies)
        replies.flush()

    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    import orbax.checkpoint  # noqa: F401  (while the parent is still planning)

    from toys.runs.execution.placement import placed
    from toys.runs.execution.plan import Plan
    from toys.runs.execution.resources import Resources
    from toys.runs.execution.tasks import TaskRunner

    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    core, os.environ["XLA_FLAGS"] = messages.get()  # before JAX starts a device, and its threads
    if core is not None and sys.platform == "linux":
        os.sched_setaffinity(0, {core})
    try:
        with placed(Resources(workers=0, device="cpu", cache=messages.get())):
            plan = Plan(*messages.get())
            runner = TaskRunner(plan, *messages.get())
            while True:
                done = runner.do(messages.get(), lambda step: reply("step", step))
                sys.stdout.flush()
                reply("done", done)
    except Exception as error:
        reply(*reply_for(error))
    os._exit(1)  # the listener holds standard input, which a normal exit would wait for


if __name__ == "__main__":
    main()
