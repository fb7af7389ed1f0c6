"""Training, validation and test sets that cannot overlap, with no list of what is held out.

An example's part is a hash of its canonical form, so copies of it fall in the same part, on every
seed and inside a compiled loop. A tenth of all forms is for validation, and a tenth for testing.
"""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

Part = Literal["train", "validation", "test"]
_TENTHS = {"test": (0, 1), "validation": (1, 2), "train": (2, 10)}


def belongs(forms: Int[Array, "count length"], part: Part) -> Bool[Array, " count"]:
    """Whether each example's canonical form hashes to that part of the split."""
    places = jnp.arange(forms.shape[1], dtype=jnp.uint32) << 16
    tenth = _mix(_mix(places + forms.astype(jnp.uint32)).sum(1)) % 10
    first, stop = _TENTHS[part]
    return (first <= tenth) & (tenth < stop)


def draws_for(count: int, part: Part) -> int:
    """How many examples to draw so that `count` of them almost surely belong to the part."""
    first, stop = _TENTHS[part]
    fraction = (stop - first) / 10
    return int((count + 5 * (count * (1 - fraction)) ** 0.5 + 8) / fraction)


def first_copies(forms: Int[np.ndarray, "count length"]) -> Int[np.ndarray, " distinct"]:
    """The index of each distinct form's first appearance, in order."""
    return np.sort(np.unique(forms, axis=0, return_index=True)[1])


def _mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser: each input bit changes half of the output bits."""
    x = (x ^ x >> 16) * jnp.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * jnp.uint32(0xC2B2AE35)
    mixed: Array = x ^ x >> 16
    return mixed
