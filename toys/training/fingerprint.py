"""Digests of traced programs and of arrays, from which a job's identity is made.

Hashing what JAX traced, and not source text, means that every setting, constant and helper that
changes the computation changes the digest, while comments, names and plotting code do not.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PyTree

from toys.errors import InputError

# Parameters that name or place a computation without changing its result.
_LABELS = {"name", "debug_info", "ctx_mesh", "in_shardings", "out_shardings", "sharding"}
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def repair(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Mark an elementwise function that changes only NaN, so that identities leave it out.

    Its gradient is the identity's. It cannot change a model that trained without it, which so
    keeps its identity, its place in the cache and its resumable checkpoints.
    """

    def toyworlds_repair(x: Array) -> Array:
        return function(x)

    marked = jax.jit(toyworlds_repair)
    wrapped = jax.custom_jvp(marked)
    wrapped.defjvp(lambda primals, tangents: (marked(*primals), tangents[0]))
    return wrapped


def _is_repair(equation: Any) -> bool:
    if equation.primitive.name == "custom_jvp_call":
        inner = equation.params["call_jaxpr"].eqns
        return len(inner) == 1 and _is_repair(inner[0])
    return bool(equation.params.get("name") == "toyworlds_repair")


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
    repaired: dict[int, Any] = {}  # what each repair was given, by the id of its result

    def variables(atoms: list[Any]) -> Iterator[str | bytes]:
        for atom in (repaired.get(id(each), each) for each in atoms):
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
        if _is_repair(equation):
            repaired[id(equation.outvars[0])] = equation.invars[-1]
            continue
        yield equation.primitive.name
        yield from variables([*equation.invars, *equation.outvars])
        for name in sorted(equation.params.keys() - _LABELS):
            yield from _tokens((name, equation.params[name]))
    yield from variables(jaxpr.outvars)
