"""Progress on standard error: a live bar on a terminal, and plain lines anywhere else."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from toys.runs.reporting.tables import duration

_LINE_SECONDS = 10.0


class Snapshot(NamedTuple):
    """What the progress display shows at one moment."""

    stage: str
    fraction: float | None = None
    seconds_left: float | None = None
    details: tuple[str, ...] = ()


class _Notices(logging.Handler):
    """Says once each thing that our readers log, such as the classes that they found in a file."""

    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__()
        self._say = cache(say)

    def emit(self, record: logging.LogRecord) -> None:
        self._say(record.getMessage())


class Progress:
    """The progress display. It has its own thread, so it keeps moving while JAX compiles."""

    def __init__(self, *, shown: bool) -> None:
        self._shown, self._began = shown, time.monotonic()
        self._source: Callable[[], Snapshot] = lambda: Snapshot("starting")
        self._console = Console(stderr=True)
        live_in_notebook = self._console.is_jupyter and find_spec("ipywidgets")
        self._plain = shown and not (self._console.is_interactive or live_in_notebook)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        logger, handler = logging.getLogger("toys"), _Notices(self.say)
        self._cleanup.callback(logger.setLevel, logger.level)
        self._cleanup.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        if self._plain:
            stopped = threading.Event()
            self._cleanup.callback(stopped.set)
            threading.Thread(target=self._tick, args=(stopped,), daemon=True).start()
        elif self._shown:
            live = Live(console=self._console, get_renderable=self._render, transient=True)
            self._cleanup.enter_context(live)
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def say(self, message: str) -> None:
        """Print a line that stays above the display."""
        if self._shown:
            self._console.print(Text(message), soft_wrap=True)

    def stage(self, name: str) -> None:
        self.follow(lambda: Snapshot(name))

    def follow(self, source: Callable[[], Snapshot]) -> None:
        self._source = source
        if self._plain:
            self._print_line()

    def _headline(self, now: Snapshot) -> str:
        left = "" if now.seconds_left is None else f", about {duration(now.seconds_left)} left"
        return f"[{duration(time.monotonic() - self._began)}] {now.stage}{left}"

    def _print_line(self) -> None:
        now = self._source()
        print(" | ".join([self._headline(now), *now.details[:4]]), file=sys.stderr, flush=True)

    def _tick(self, stopped: threading.Event) -> None:
        while not stopped.wait(_LINE_SECONDS):
            self._print_line()

    def _render(self) -> RenderableType:
        now = self._source()
        bar = ProgressBar(1.0, now.fraction or 0.0, width=28, pulse=now.fraction is None)
        top = Table.grid(padding=(0, 1))
        top.add_row(bar, Text(self._headline(now)))
        return Group(top, *(Text(f"  {line}", style="dim") for line in now.details[:8]))
