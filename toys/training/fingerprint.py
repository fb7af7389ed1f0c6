"""Digests of traced programs and of arrays, from which a job's identity is made.

Hashing what JAX traced, and not source text, means that every setting, constant and helper that
changes the computation changes the digest, while comments, names and plotting code do not.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from toys.errors import InputError

# Parameters that name or place a computation without changing its result.
_LABELS = {"name", "debug_info", "ctx_mesh", "in_shardings", "out_shardings", "sharding"}
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def is_jaxpr(value: object) -> bool:
    """Whether a value is a traced program."""
    # By attribute, because jax 0.11 merged ClosedJaxpr into Jaxpr.
    return hasattr(value, "eqns")


def digest(*parts: object) -> str:
    """A digest of jaxprs, arrays, plain values and sequences of those."""
    hasher = hashlib.sha256()
    for token in _tokens(parts):
        raw = token.encode() if isinstance(token, str) else token
        hasher.update(b"%d:%s" % (len(raw), raw))
    return hasher.hexdigest()[:32]


def named_leaves(tree: PyTree) -> dict[str, Any]:
    """A tree's leaves by dotted path."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def is_key(array: Any) -> bool:
    """Whether an array holds PRNG keys."""
    return bool(jax.numpy.issubdtype(array.dtype, jax.dtypes.prng_key))


def to_host(leaf: Any) -> np.ndarray:
    """An array in NumPy; for a PRNG key, its bits."""
    if isinstance(leaf, jax.Array) and is_key(leaf):
        leaf = jax.random.key_data(leaf)
    return np.asarray(leaf)


def _tokens(value: Any) -> Iterator[str | bytes]:
    if is_jaxpr(value):
        yield from _jaxpr_tokens(value)
    elif isinstance(value, tuple | list):
        yield f"[{len(value)}"
        for item in value:
            yield from _tokens(item)
    elif hasattr(value, "__array__") and not isinstance(value, type):
        array = to_host(value)
        yield f"{array.dtype}{array.shape}"
        yield array.tobytes()
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif not callable(value) or isinstance(value, type):
        # What is left out are derivative rules: any that the job uses were traced into it.
        yield _ADDRESS.sub("", repr(value))


def _jaxpr_tokens(closed: Any) -> Iterator[str | bytes]:
    jaxpr = getattr(closed, "jaxpr", closed)
    numbers: dict[int, int] = {}

    def variables(atoms: list[Any]) -> Iterator[str | bytes]:
        for atom in atoms:
            yield f"{atom.aval.dtype}{atom.aval.shape}"
            if hasattr(atom, "val"):
                yield from _tokens(atom.val)
            else:
                yield str(numbers.setdefault(id(atom), len(numbers)))

    yield from _tokens(list(getattr(closed, "consts", ())))
    yield from variables([*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        if equation.primitive.name in ("pure_callback", "io_callback"):
            raise InputError("A job cannot call back into Python; build such arrays in `data`.")
        yield equation.primitive.name
        yield from variables([*equation.invars, *equation.outvars])
        for name in sorted(equation.params.keys() - _LABELS):
            yield from _tokens((name, equation.params[name]))
    yield from variables(jaxpr.outvars)
