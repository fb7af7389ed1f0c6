"""Data parallelism. A model marks its batch, and the compiler divides the work that follows."""

from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import NamedSharding
from jaxtyping import Array

# Part of jit's cache key. A job's identity is traced without it, and so never depends on devices.
_batch_sharding = jax.make_user_context(None)


def spread(batch: Array) -> Array:
    """The same array, split along its first axis among the devices that train one model."""
    sharding = _batch_sharding.value
    if sharding is None or len(batch) % sharding.mesh.shape[sharding.spec[0]]:
        return batch
    split: Array = jax.lax.with_sharding_constraint(batch, sharding)
    return split


def spreading(function: Callable[..., Any], sharding: NamedSharding) -> Callable[..., Any]:
    """Wrap a function so that `spread` splits batches over the given devices inside it."""

    def inside(*arguments: Any) -> Any:
        with _batch_sharding(sharding):
            return function(*arguments)

    return inside
