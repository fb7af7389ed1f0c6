"""Catching token ids that are out of range. JAX itself clips them, wraps them or gives zeros."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify
from jaxtyping import Array, Bool, Int

from toys.errors import InputError

# Part of jit's cache key, so that a checked trace is never reused for training.
_checking = jax.make_user_context(False)


def as_batch(tokens: Any) -> Any:
    """Tokens, or their mask, as an array of [batch, time]. One sequence becomes a batch of one."""
    try:
        array = tokens if hasattr(tokens, "ndim") else np.asarray(tokens)
    except (TypeError, ValueError):
        array = None
    if array is None or array.dtype.kind in "UO" or array.ndim not in (1, 2) or not array.shape[-1]:
        raise InputError(
            "Tokens must be integers, as [batch, time] or as one sequence, and all sequences must "
            "have one length. A world's `encode` turns text into tokens."
        )
    return array if array.ndim == 2 else array[None]


def check_ids(
    ids: Int[Array, "*batch"], count: int, what: str, mask: Bool[Array, "*batch"] | None = None
) -> None:
    """Refuse token ids that are out of range, which JAX would silently clip.

    Known values are checked at once. Traced ones cost nothing, except inside `checked`.
    """
    if jnp.result_type(ids).kind not in "biu":
        raise InputError(f"{what} must be integers, not {jnp.result_type(ids)}.")
    message = f"{what} must be from 0 to {count - 1}, but they run from {{}} to {{}}."
    traced = any(isinstance(each, jax.core.Tracer) for each in (ids, mask))
    if traced and not _checking.value:
        return
    xp: Any = jnp if traced else np
    counted = xp.where(True if mask is None else mask, ids, 0).astype(xp.int32)
    low, high = counted.min(initial=count - 1), counted.max(initial=0)
    if traced:
        checkify.check((low >= 0) & (high < count), message, low, high)
    elif low < 0 or high >= count:
        raise InputError(message.format(low, high))


def checked(function: Callable[..., Any], *arguments: Any) -> None:
    """Run a function for its checks alone. The compiler drops whatever they do not need."""
    with _checking(True):
        try:
            error = jax.jit(lambda *given: checkify.checkify(function)(*given)[0])(*arguments)
        except ValueError as refusal:
            if "checkify" not in str(refusal).lower():
                raise
            return  # it cannot look inside a `while` loop under `vmap`
    if message := error.get():
        raise InputError(message.partition(" (`check` failed")[0])
