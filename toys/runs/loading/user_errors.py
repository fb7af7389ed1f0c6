"""Turning an exception in a user's own experiment into a plain message that names its line."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toys.errors import InputError, RunError, out_of_memory

_TRACED = (
    "A job's functions are traced by JAX, so Python and NumPy cannot see their values. "
    "Use jnp and jnp.where, or build such arrays in the job's `data`."
)
_LONGEST = 400


class UserCodeError(InputError):
    """An error that has been explained already."""


@contextmanager
def explained(file: Path, doing: str) -> Iterator[None]:
    """Explain exceptions from the file. TOYS_TRACEBACK=1 lets the original through instead."""
    try:
        yield
    except UserCodeError:
        raise
    except Exception as error:
        place = _place(error, file)
        not_theirs = isinstance(error, OSError | InputError) and not place
        if not_theirs or out_of_memory(error) or os.environ.get("TOYS_TRACEBACK"):
            raise
        where = place or f"{file.name}, while {doing}:"
        raise UserCodeError(f"{where}\n{_reason(error)}") from error


def _place(error: Exception, file: Path) -> str | None:
    """The innermost line that is in the file, or in a module beside it."""
    if isinstance(error, SyntaxError) and error.filename:
        return (
            f"{Path(error.filename).name}, line {error.lineno}:\n    {(error.text or '').strip()}"
        )
    library = Path(__file__).parents[2]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        beside = path.is_relative_to(file.parent) and "site-packages" not in path.parts
        if path == file or (beside and not path.is_relative_to(library)):
            within = "" if frame.name.startswith("<") else f", in {frame.name}"
            name = path.relative_to(file.parent)
            return f"{name}, line {frame.lineno}{within}:\n    {frame.line}"
    return None


def _reason(error: Exception) -> str:
    if isinstance(error, InputError | RunError):
        return str(error)
    kind = type(error).__name__
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    first = text.strip().partition("\n")[0][:_LONGEST]
    traced = kind.startswith(("Tracer", "Concretization", "NonConcrete"))
    if isinstance(error, ModuleNotFoundError):
        first += ". If it is beside your file, import it at the top."
    return f"{kind}: {first}\n{_TRACED}" if traced else f"{kind}: {first}"
