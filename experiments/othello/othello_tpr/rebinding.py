"""Interventions: rebind squares to other states through each block's probe."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from toys.analysis.probes.softmax import Probe, TensorProbe
from toys.worlds.othello.edits import Changes

from ..edits import Editor, Vectors, net_fraction, random_vectors
from .spec import EDITORS, ERRORS, Settings


@jax.jit
def steer(stacks: Any, changes: Changes) -> Vectors:
    """Each block's own way from the board before to the board after."""

    def one(probe: Probe | TensorProbe) -> Array:
        if isinstance(probe, TensorProbe):
            return probe.rebind(changes.before, changes.after)
        before, after = (jax.nn.one_hot(board, 3) for board in (changes.before, changes.after))
        return jnp.einsum("wcs,nsc->nw", probe.directions(), after - before)

    return jax.vmap(one)(stacks)


def score_edits(
    s: Settings,
    editor: Editor,
    stacks: Mapping[str, Any],
    options: np.ndarray,
    cases: list[list[Changes]],
    key: PRNGKeyArray,
) -> dict[str, Any]:
    """Mean errors of both kinds: at one validated schedule, and at each test case's best."""
    (validation, test), found = cases, {}
    ways: dict[str, Callable[[Changes], Vectors]] = {n: partial(steer, stacks[n]) for n in EDITORS}
    chosen = {
        name: np.mean(editor.errors(validation, vectors, options), -1).argmin(-1)
        for name, vectors in ways.items()
    }
    # A random direction takes the bilinear probe's validated schedule, and each case's own best.
    ways["random"] = random_vectors(key, s.model.layers, s.model.width)
    chosen["random"] = chosen["bilinear"]
    for name, vectors in ways.items():
        # A schedule for each kind of error, no edit, and the paper's way: every block is edited.
        tried = np.vstack([options[chosen[name]], 0 * options[0], options[: len(s.edit.strengths)]])
        scored = editor.errors(test, vectors, tried)
        for kind, (error, errors) in enumerate(scored._asdict().items()):
            found[f"{error}/{name}"], found[f"{error}/no-edit"] = errors[[kind, 2]].mean(1)
            found[f"{error}/{name}-per-case"] = errors[3:].min(0).mean()
    for error, floor in editor.floor(test, s.model.layers, s.model.width)._asdict().items():
        found[f"{error}/floor"] = floor.mean()
    return found | {"cases": floor.size}


def net_errors(s: Settings, found: Mapping[str, Any]) -> dict[str, Any]:
    """The errors that edits of one disc and of several leave, net of those on real boards."""
    groups = {"one": ["flip"], "several": [f"edit-{n}" for n in s.edit.discs if n > 1]}
    names = [name + choice for name in (*EDITORS, "random") for choice in ("", "-per-case")]

    def left(trial: str, error: str, name: str) -> float:
        return net_fraction(*(found[trial][f"{error}/{n}"] for n in (name, "no-edit", "floor")))

    return {
        f"{group}/{error}/{name}-net": np.mean([left(trial, error, name) for trial in trials])
        for (group, trials), error, name in product(groups.items(), ERRORS, names)
        if trials
    }
