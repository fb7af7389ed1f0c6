"""Activation patching and ablation, at the sites of any model."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from toys.errors import InputError, did_you_mean
from toys.models.sites import Edit, observe

By = Literal["layer", "position", "head"]
Indices = int | Sequence[int] | None
# TransformerLens's layouts. Any other site of three or more axes is [batch, position, ...].
_HEADS_FIRST = ("*hook_pattern", "*hook_attn_scores")  # [batch, head, query, key]
_HEADS_AFTER = ("*hook_[qkvz]", "*hook_rot_[qk]", "*hook_result")  # [batch, position, head, ...]


class Patched(NamedTuple):
    """The metric after each patch, and on the two inputs without one."""

    values: Float[Array, "sites *places"]
    """A row for each of `sites`; by position or by head, with a column for each."""
    sites: tuple[str, ...]
    """The names that matched, in the order in which the model computes them."""
    clean: Float[Array, ""]
    """The metric on the clean input."""
    corrupt: Float[Array, ""]
    """The metric on the corrupt input."""

    @property
    def recovered(self) -> Float[Array, "sites *places"]:
        """The values on a scale from 0, the corrupt input's metric, to 1, the clean one's."""
        return (self.values - self.corrupt) / (self.clean - self.corrupt)


def patch(
    model: Callable[..., Any],
    clean: Any,
    corrupt: Any,
    site: str,
    metric: Callable[[Any], Float[Array, ""]],
    *,
    by: By = "layer",
) -> Patched:
    """Activation patching: run the corrupt input, with one activation taken from the clean one.

    `site` may hold `*`, as in "blocks.*.hook_resid_post". Each site that matches is patched in
    turn: whole, or at one position or head at a time. `metric` turns the model's output into a
    number, with JAX's functions. An input of several arguments is given as a tuple.
    """
    if by not in get_args(By):
        raise InputError(f"There is no patching by {by!r}.{did_you_mean(by, get_args(By))}")
    inputs = [each if isinstance(each, tuple) else (each,) for each in (clean, corrupt)]
    (right, sources), (wrong, own) = (observe(model, *each, read=site) for each in inputs)
    if {k: v.shape for k, v in sources.items()} != {k: v.shape for k, v in own.items()}:
        raise InputError("The clean and the corrupt input must have the same shape.")
    if np.shape(unpatched := metric(wrong)):
        raise InputError(f"The metric must give one number, not the shape {np.shape(unpatched)}.")
    axes = {name: 0 if by == "layer" else _axis(name, each, by) for name, each in sources.items()}
    counts = {1 if by == "layer" else sources[name].shape[axis] for name, axis in axes.items()}
    if len(counts) > 1:
        raise InputError(f"The sites that match {site!r} differ in their number of {by}s.")
    grid = len(sources), counts.pop()

    # Every site is edited under a mask, so that the whole grid is one compiled program.
    def patched(cell: Array) -> Array:
        masks = (jnp.arange(grid[0] * grid[1]) == cell).reshape(grid)
        edit: dict[str, Any] = {
            name: partial(jnp.where, _along(mask, axes[name], source), source)
            for mask, (name, source) in zip(masks, sources.items(), strict=True)
        }
        return metric(observe(model, *inputs[1], edit=edit)[0])

    try:
        values = jax.lax.map(patched, jnp.arange(grid[0] * grid[1]))
    except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
        raise InputError(
            "Patching is compiled, so the metric must use JAX's functions, and not float or NumPy."
        ) from error
    values = values if by == "layer" else values.reshape(grid)
    return Patched(values, tuple(sources), metric(right), unpatched)


class _Distinct(str):
    """A site's name that equals only itself, so that a dict can hold several edits of one site."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def ablation(
    site: str,
    to: Literal["zero", "mean"] = "zero",
    *,
    head: Indices = None,
    position: Indices = None,
) -> dict[str, Edit]:
    """An `edit` for `observe`, which sets a site to zero or to its mean over the batch.

    `head` and `position` confine it to one or several of each. Join ablations with `|`, also
    those of one site.
    """
    if to not in ("zero", "mean"):
        raise InputError(f'An ablation is to "zero" or to "mean", not to {to!r}.')

    def ablate(value: Array) -> Array:
        if to == "mean" and len(value) == 1:
            raise InputError(
                "The mean of one example is itself. Ablate a batch, or ablate to zero."
            )
        chosen = jnp.ones((), bool)
        for by, indices in {"head": head, "position": position}.items():
            if indices is not None:
                axis = _axis(site, value, by)
                size, wanted = value.shape[axis], np.ravel(indices)
                if ((wanted < -size) | (wanted >= size)).any():
                    raise InputError(f"{site} has {size} {by}s, so it has no {by} {indices}.")
                chosen &= _along(jnp.asarray(np.isin(range(size), wanted % size)), axis, value)
        return jnp.where(chosen, value.mean(0) if to == "mean" else 0, value)

    return {_Distinct(site): ablate}


def _axis(site: str, value: Array, by: str) -> int:
    """The axis of a site's heads or positions."""
    if "*" in site.rpartition(".")[2]:
        raise InputError(f"To choose {by}s, write out the last part of {site}, such as hook_z.")
    if any(fnmatchcase(site, each) for each in _HEADS_FIRST):
        return 1 if by == "head" else 2
    if by == "head" and any(fnmatchcase(site, each) for each in _HEADS_AFTER):
        return 2
    if by == "position" and value.ndim > 2:
        return 1
    advice = "Try attn.hook_z." if by == "head" else "A recurrent step is a site of its own."
    raise InputError(f"The site {site} has no axis of {by}s. {advice}")


def _along(mask: Bool[Array, " size"], axis: int, like: Array) -> Array:
    return mask.reshape([-1 if each == axis else 1 for each in range(like.ndim)])
