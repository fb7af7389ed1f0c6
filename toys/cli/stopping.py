"""Stopping a run promptly, and saying how to resume it."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from toys.errors import RunError, explain

_MESSAGE, _STATUS = "Stopped. Run the same command to resume.", 130
_GRACE_SECONDS = 3.0
STOPPING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_said = threading.Event()


def _watch(signals: socket.socket) -> None:
    """Python's own handler cannot run while JAX compiles or waits for a device, but this can."""
    with signals:
        while received := signals.recv(1):
            if received[0] in STOPPING:
                time.sleep(_GRACE_SECONDS)
                if not _said.is_set():
                    print(_MESSAGE, file=sys.stderr, flush=True)
                os._exit(_STATUS)  # as safe as being killed, and the workers stop with us


@contextmanager
def resumable() -> Iterator[None]:
    """Inside this, an interrupt stops the command promptly and says how to resume it."""
    reading, writing = socket.socketpair()
    writing.setblocking(False)
    threading.Thread(target=_watch, args=(reading,), daemon=True).start()
    before = signal.set_wakeup_fd(writing.fileno())
    try:
        yield
    except KeyboardInterrupt:
        _said.set()
        print(_MESSAGE, file=sys.stderr)
        sys.exit(_STATUS)
    except OSError as error:
        kept = "What was saved is intact, and the same command resumes the run."
        raise RunError(f"{explain(error)}. {kept}") from None
    finally:
        signal.set_wakeup_fd(before)
        writing.close()
