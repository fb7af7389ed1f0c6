"""The two errors a user is meant to see, each a plain sentence that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The request cannot be carried out as given. The command exits with status 2."""


class RunError(RuntimeError):
    """A valid run could not be completed. The command exits with status 1."""


class MeasurementWarning(UserWarning):
    """A doubt about a measurement. If `measure` raises it, the run's results keep it."""


def explain(error: Exception) -> str:
    """An error as one line for the user.

    For the system's errors it names the file, and leaves out the error number.
    """
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return str(error)


def out_of_memory(error: BaseException) -> bool:
    """Whether an error says that the host or a device ran out of memory."""
    return isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest known name, or else some of the choices."""
    names = list(dict.fromkeys(known))
    # A bare `width` means `model.width`, though the two are far apart as strings.
    nearest = [option for option in names if option.endswith(f".{name}")]
    nearest = nearest or get_close_matches(name.lower(), names, n=1)
    if nearest:
        return f" Did you mean {' or '.join(map(repr, nearest))}?"
    if not names:
        return ""
    return f" Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
