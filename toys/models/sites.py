"""Named sites: the one way to read and edit any model's activations.

A model takes a `sites` argument and passes each activation of interest through it:

    hidden = sites("hidden", jax.nn.relu(self.up(x)))

`observe` calls the model with edits in place and returns what it read. Nothing is stored on the
model, so the call composes with `jit`, `grad` and `vmap`. Only the activations asked for are kept.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from toys.errors import InputError, did_you_mean

Edit = Callable[[Array], Array]
Output = TypeVar("Output")


@dataclass(frozen=True)
class Sites:
    """What a model passes its activations through. Names may hold `*` wildcards."""

    reads: tuple[str, ...] = ()
    edits: Mapping[str, Edit] = field(default_factory=dict)
    prefix: str = ""
    # One call's notebook, shared by every scope of that call.
    visited: list[str] = field(default_factory=list)
    activations: dict[str, Array] = field(default_factory=dict)

    def __call__(self, name: str, value: Array) -> Array:
        if not (self.reads or self.edits):
            return value
        name = self.prefix + name
        self.visited.append(name)
        for pattern, edit in self.edits.items():
            if fnmatchcase(name, pattern):
                edited = edit(value)
                if not hasattr(edited, "shape"):
                    raise InputError(f"The edit of site {name!r} must return the new activation.")
                if edited.shape != value.shape:
                    raise InputError(
                        f"The edit of site {name!r} returned shape {edited.shape}, "
                        f"but the site has shape {value.shape}."
                    )
                value = edited
        if any(fnmatchcase(name, pattern) for pattern in self.reads):
            self.activations[name] = value
        return value

    def within(self, scope: str | int) -> "Sites":
        """The same sites as a submodule sees them, named `scope.name`."""
        return replace(self, prefix=f"{self.prefix}{scope}.")

    def wants(self, name: str) -> bool:
        """Whether that site is asked for, so that a model need not compute a costly one."""
        return any(fnmatchcase(self.prefix + name, p) for p in (*self.reads, *self.edits))

    @property
    def watched(self) -> bool:
        """False if no site in this scope is asked for, so that a model may take a fused path."""
        for pattern in (*self.reads, *self.edits):
            stem, wildcard, _ = pattern.replace("?", "*").replace("[", "*").partition("*")
            if stem.startswith(self.prefix) or (wildcard and self.prefix.startswith(stem)):
                return True
        return False


NO_SITES = Sites()


def observe(
    model: Callable[..., Output],
    *inputs: Any,
    read: str | Iterable[str] = (),
    edit: Mapping[str, Edit | Array | np.ndarray | float] | None = None,
) -> tuple[Output, dict[str, Array]]:
    """Call a model, or one of its methods; return its output and the activations read.

    `read` names sites, and may hold `*` wildcards: `read="*"` shows every site. `edit` replaces a
    site's value for everything downstream, by a function of it or by an array that broadcasts to
    it. A site that is both edited and read gives the edited value.
    """
    if callable(read) or not isinstance(edit, Mapping | None):
        raise InputError(
            "`read` takes names, which may hold *, and `edit` a function or an array by name."
        )
    edits = {
        name: each if callable(each) else partial(_constant, name, each)
        for name, each in (edit or {}).items()
    }
    sites = Sites((read,) if isinstance(read, str) else tuple(read), edits)
    output = model(*inputs, sites=sites)
    for pattern in (*sites.reads, *sites.edits):
        if not any(fnmatchcase(name, pattern) for name in sites.visited):
            every = Sites(("*",))
            model(*inputs, sites=every)
            raise InputError(f"No site is named {pattern!r}.{did_you_mean(pattern, every.visited)}")
    return output, sites.activations


def _constant(name: str, replacement: Any, value: Array) -> Array:
    try:
        return jnp.broadcast_to(jnp.asarray(replacement, value.dtype), value.shape)
    except (TypeError, ValueError):
        raise InputError(
            f"The edit of site {name!r} must be a function, or an array that fits the shape "
            f"{value.shape}. It is {getattr(replacement, 'shape', type(replacement).__name__)}."
        ) from None
