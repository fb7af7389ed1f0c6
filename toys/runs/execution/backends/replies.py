"""How another process tells of an error in its task, and how the run then raises it."""

import traceback
from typing import Any

from toys.errors import InputError, RunError, out_of_memory
from toys.runs.loading.user_errors import UserCodeError

OUT_OF_MEMORY = "ran out of memory"


def reply_for(error: Exception) -> tuple[str, Any]:
    """The kind and content of the reply that reports an error.

    `died` concerns one task alone. The other kinds would recur, and end the run.
    """
    if out_of_memory(error):
        return "died", OUT_OF_MEMORY
    if isinstance(error, UserCodeError):
        return "user code", str(error)
    if isinstance(error, OSError) and error.errno:
        return "system", OSError(error.errno, error.strerror, error.filename)
    plain = isinstance(error, InputError | RunError | OSError)
    return "failed", str(error) if plain else "".join(traceback.format_exception(error))


def raise_if_fatal(kind: str, content: Any, who: str, doing: object) -> None:
    """Raise the error in a worker's reply, if it is one that ends the run."""
    if kind == "user code":
        raise UserCodeError(content)
    if kind == "system":
        raise content
    if kind == "failed":
        raise RunError(f"{who} failed on {doing}: {content}")
