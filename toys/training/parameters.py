"""Telling a model's parameters from its other state, such as batch statistics and random keys."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import PyTree

_STATE = (nnx.BatchStat, nnx.RngState, nnx.Cache, nnx.Intermediate)


def split_parameters(model: PyTree) -> tuple[PyTree, PyTree]:
    """Two copies of a model: its parameters and the rest, each with None in the other's places.

    A parameter is any floating-point array, except in the variables that Flax keeps state in.
    """
    learned = [
        not isinstance(node, _STATE) and _is_inexact(leaf)
        for node in jax.tree.leaves(model, is_leaf=_is_variable)
        for leaf in jax.tree.leaves(node)
    ]
    leaves, structure = jax.tree.flatten(model)
    pairs = [(x, None) if flag else (None, x) for x, flag in zip(leaves, learned, strict=True)]
    return (
        jax.tree.unflatten(structure, [parameter for parameter, _ in pairs]),
        jax.tree.unflatten(structure, [other for _, other in pairs]),
    )


def join_parameters(parameters: PyTree, rest: PyTree) -> PyTree:
    """The model that `split_parameters` took apart."""
    return jax.tree.map(
        lambda one, other: other if one is None else one,
        parameters,
        rest,
        is_leaf=lambda leaf: leaf is None,
    )


def _is_variable(node: Any) -> bool:
    return isinstance(node, nnx.Variable)


def _is_inexact(leaf: Any) -> bool:
    return bool(jnp.issubdtype(getattr(leaf, "dtype", type(leaf)), jnp.inexact))
