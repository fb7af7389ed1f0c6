"""Named sites: the one way to read and edit any model's activations.

A model takes a `sites` argument and passes each activation of interest through it:

    hidden = sites("hidden", jax.nn.relu(self.up(x)))

`observe` calls the model with edits in place and returns what it read. Nothing is stored on the
model, so the call composes with `jit`, `grad` and `vmap`. Only the activations asked for are kept.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, TypeVar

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
    edit: Mapping[str, Edit] | None = None,
) -> tuple[Output, dict[str, Array]]:
    """Call a model, or one of its methods; return its output and the activations read.

    Each function in `edit` replaces its site's value for everything downstream. A site that is
    both edited and read gives the edited value. `read="*"` shows every site.
    """
    if callable(read) or not all(map(callable, (edit or {}).values())):
        raise InputError("`read` takes names, which may hold *, and `edit` a function by name.")
    sites = Sites((read,) if isinstance(read, str) else tuple(read), dict(edit or {}))
    output = model(*inputs, sites=sites)
    for pattern in (*sites.reads, *sites.edits):
        if not any(fnmatchcase(name, pattern) for name in sites.visited):
            every = Sites(("*",))
            model(*inputs, sites=every)
            raise InputError(f"No site is named {pattern!r}.{did_you_mean(pattern, every.visited)}")
    return output, sites.activations
