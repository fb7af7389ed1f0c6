"""Linear probes that read every wall of a maze from one vector of the residual stream."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from toys.analysis.batching import batches, map_in_batches
from toys.analysis.probes.logistic import fit_whitened_logistic
from toys.analysis.probes.ridge import fit_ridge
from toys.models.transformer import Transformer
from toys.worlds.maze.lattice import NOWHERE, Lattice
from toys.worlds.maze.tokens import by_slot
from toys.worlds.maze.words import Token

from ..mazes import BATCH, SHOWN, Problems
from ..network import read

# The tokens that every prompt has once, after its edge list.
MARKERS = (
    Token.ADJLIST_END,
    Token.ORIGIN_START,
    Token.ORIGIN_END,
    Token.TARGET_START,
    Token.TARGET_END,
    Token.PATH_START,
)
LIST_END, PATH_START = MARKERS.index(Token.ADJLIST_END), MARKERS.index(Token.PATH_START)


class Readings(NamedTuple):
    """A place is one of the `MARKERS`, or the mean over the list of one of an edge's tokens."""

    problems: Problems
    residuals: Float[np.ndarray, "count layers places width"]


class Sets(NamedTuple):
    fitted: Readings
    validation: Readings
    test: Readings


@jax.jit
def _residuals(
    network: Transformer, problems: Problems
) -> Float[Array, "batch layers places width"]:
    prompts = problems.prompts
    streams = jnp.stack(read(network, prompts, "blocks.*.hook_resid_post"), 2)
    at_markers = jnp.einsum("btm,btlw->blmw", prompts[..., None] == np.array(MARKERS), streams)
    listed = problems.listing[..., 0] != NOWHERE
    weights = listed / listed.sum(1, keepdims=True)
    edge_means = jnp.einsum("be,betlw->bltw", weights, by_slot(streams))
    return jnp.concatenate([at_markers, edge_means], 2)


def readings(network: Transformer, problems: Problems) -> Readings:
    return Readings(problems, map_in_batches(partial(_residuals, network), problems, BATCH))


def accuracy(open_probability: np.ndarray, problems: Problems) -> Any:
    """The fraction of inner walls that are read correctly."""
    return np.mean((open_probability > 0.5) == problems.maze.layout, (-2, -1))


def decode(layer: int, place: int, fitted: Readings, *others: Readings) -> list[np.ndarray]:
    """Fit a logistic probe at one site, and give each edge's probability in the other sets."""
    probe = fit_whitened_logistic(
        fitted.residuals[:, layer, place], np.asarray(fitted.problems.maze.layout)
    )
    return [probe(each.residuals[:, layer, place]) for each in others]


def scores(lattice: Lattice, decoded: np.ndarray, test: Problems) -> dict[str, Any]:
    inner = accuracy(decoded, test)
    return {
        "accuracy": inner,
        # Of four walls to a cell, each inner one is counted twice and the border is always right.
        "with-border": (2 * len(lattice.ends) * inner + 4 * lattice.side) / (4 * lattice.cells),
        "whole": np.all((decoded > 0.5) == test.maze.layout, 1).mean(),
        "decoded": decoded[:SHOWN],
    }


def probe_token(lattice: Lattice, sets: Sets, place: int) -> dict[str, Any]:
    """Probes of one token after every block. The best on validation mazes is scored in full."""
    layers = range(sets.fitted.residuals.shape[1])
    tried, decoded = zip(*(decode(layer, place, *sets) for layer in layers), strict=True)
    layer = accuracy(np.stack(tried), sets.validation.problems).argmax()
    by_layer = accuracy(np.stack(decoded), sets.test.problems)
    return scores(lattice, decoded[layer], sets.test.problems) | {
        "layer": layer,
        "by-layer": by_layer,
    }


def search(sets: Sets) -> Float[np.ndarray, "layers places"]:
    """Validation accuracy at every site, by least squares, which is quick enough to try all."""
    examples = sets.fitted.residuals, sets.fitted.problems.maze.layout
    probe = fit_ridge((np.moveaxis(x, 0, 2), y) for x, y in batches(examples, 500))
    validation = np.moveaxis(sets.validation.residuals, 0, 2)
    return np.asarray(accuracy(validation @ probe.weight + probe.bias, sets.validation.problems))


def probe_walls(
    lattice: Lattice, network: Transformer, fitted: Problems, validation: Problems, test: Problems
) -> dict[str, Any]:
    """The paper's probe at <PATH_START>, others at single tokens, and the positive control."""
    sets = Sets(*(readings(network, problems) for problems in (fitted, validation, test)))
    tried = search(sets)
    best = int(tried[:, : len(MARKERS)].max(0).argmax())
    probes = {place: probe_token(lattice, sets, place) for place in {PATH_START, LIST_END, best}}
    found: dict[str, Any] = {"walls": probes[PATH_START], "list-end": probes[LIST_END]}
    found["one-token"] = probes[best] | {"place": best}

    place = len(MARKERS) + int(tried[:, len(MARKERS) :].max(0).argmax())
    layer = int(tried[:, place].argmax())
    (decoded,) = decode(layer, place, sets.fitted, sets.test)
    found["edge-mean"] = scores(lattice, decoded, test) | {"layer": layer, "place": place}

    def beside_counts(each: Readings) -> np.ndarray:
        residuals = each.residuals[:, found["walls"]["layer"], PATH_START]
        return np.hstack([residuals, token_counts(lattice, each.problems)])

    probe = fit_whitened_logistic(beside_counts(sets.fitted), np.asarray(fitted.maze.layout))
    return found | {"walls/with-counts": accuracy(probe(beside_counts(sets.test)), test)}


def token_counts(lattice: Lattice, problems: Problems) -> Float[np.ndarray, "count cells"]:
    return np.asarray((problems.listing[..., None] == np.arange(lattice.cells)).sum((1, 2)))


def wall_baselines(lattice: Lattice, fitted: Problems, test: Problems) -> dict[str, Any]:
    """How often the list names each cell says much about the walls, and needs no world model."""
    layouts = np.asarray(fitted.maze.layout)
    probe = fit_whitened_logistic(token_counts(lattice, fitted), layouts)
    return {
        "majority": accuracy(layouts.mean(0), test),
        "token-counts": accuracy(probe(token_counts(lattice, test)), test),
    }
