"""Adjacency heads: attention from the path's current cell to what can come next."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from toys.analysis.batching import map_in_batches, take
from toys.models.transformer import Transformer
from toys.worlds.maze.lattice import NOWHERE, Lattice
from toys.worlds.maze.tokens import EDGE_SPAN, EDGE_TOKENS, by_slot
from toys.worlds.maze.words import FIRST_CELL

from ..mazes import BATCH, LONG_PATH, Problems
from ..network import patterns

# What a token's cell can be to the path's current cell. The first that applies is taken.
RELATIONS = ("own", "previous", "next", "turning", "walled", "other")
FARTHEST = 6


class Attended(NamedTuple):
    """From each step of the true path: to all tokens naming a cell, and to each edge's tokens."""

    cells: Float[Array, "batch layers heads steps cells"]
    edges: Float[Array, "batch layers heads steps slots 4"]


@partial(jax.jit, static_argnums=0)
def attended(lattice: Lattice, network: Transformer, problems: Problems) -> Attended:
    tokens = problems.with_paths
    from_path = patterns(network, tokens, "*")[..., -lattice.cells :, :]
    naming = jax.nn.one_hot(tokens - FIRST_CELL, lattice.cells)
    to_list = from_path[..., : -lattice.cells][..., EDGE_SPAN]
    return Attended(
        jnp.einsum("blhsk,bkc->blhsc", from_path, naming),
        to_list.reshape(*to_list.shape[:-1], -1, len(EDGE_TOKENS)),
    )


def _before_and_after(problems: Problems) -> tuple[Array, Array]:
    """The cell before each step of the path, and the one after it, as [batch, step, 1]."""
    padded = jnp.pad(problems.maze.path, ((0, 0), (1, 1)), constant_values=NOWHERE)[..., None]
    return padded[:, :-2], padded[:, 2:]


def cell_groups(lattice: Lattice, problems: Problems) -> Float[Array, "batch steps cells groups"]:
    """Each cell's `RELATIONS` to the current one, and then its distance through the maze.

    The target and cells that no token names are in no group.
    """
    path, cells = problems.maze.path, jnp.arange(lattice.cells)
    previous, following = _before_and_after(problems)
    away = jax.vmap(jax.vmap(lattice.distances, (None, 0)))(problems.maze.layout, path)
    beside = jnp.asarray(lattice.edge_between)[path] != NOWHERE
    tests = [away == 0, cells == previous, cells == following, away == 1, beside]
    relation = jnp.select(tests, list(range(len(tests))), len(tests))
    groups = [jax.nn.one_hot(relation, len(RELATIONS)), jax.nn.one_hot(away, FARTHEST + 1)]
    # A head that only watches the target would favour the next cell, on every path's last step.
    named = (problems.listing[..., None] == cells).any((1, 2))
    counted = named & (cells != problems.maze.target[:, None])
    return jnp.concatenate(groups, -1) * ((following != NOWHERE) & counted[:, None])[..., None]


def edge_groups(problems: Problems) -> Bool[Array, "batch steps slots 4 2"]:
    """The tokens of edges that lead on from the current cell, and of those that do not touch it.

    Left out are the edge just crossed, the target's edges, and tokens that name the current cell:
    a head could favour any of those without knowing of edges.
    """
    current, (previous, following) = problems.maze.path[..., None], _before_and_after(problems)

    def touches(cell: Array) -> Array:
        return (jnp.asarray(problems.listing)[:, None] == cell[..., None]).any(-1)

    groups = jnp.stack([touches(current) & ~touches(previous), ~touches(current)], -1)
    counted = (problems.listing[:, None, :, 0] != NOWHERE) & (following != NOWHERE)
    counted &= ~touches(problems.maze.target[:, None, None])
    other_token = by_slot(problems.prompts)[:, None] != FIRST_CELL + current[..., None]
    return (groups & counted[..., None])[..., None, :] & other_token[..., None]


@partial(jax.jit, static_argnums=0)
def _sums(lattice: Lattice, network: Transformer, problems: Problems) -> tuple[Array, ...]:
    """The attention to each group of cells and their number, and the same for edges."""
    attention = attended(lattice, network, problems)
    cells, edges = cell_groups(lattice, problems), edge_groups(problems)
    return (
        jnp.einsum("blhsc,bscg->blhg", attention.cells, cells),
        cells.sum((1, 2)),
        jnp.einsum("blhset,bsetg->blhtg", attention.edges, edges),
        edges.sum((1, 2)),
    )


def _means(lattice: Lattice, network: Transformer, problems: Problems) -> dict[str, np.ndarray]:
    by_maze = map_in_batches(partial(_sums, lattice, network), problems, BATCH)
    to_cells, cells, to_edges, edges = (each.sum(0) for each in by_maze)
    groups, by_edge = to_cells / np.maximum(cells, 1), to_edges / np.maximum(edges, 1)
    onward = [RELATIONS.index("next"), RELATIONS.index("turning")]
    return {
        "groups": groups,
        "open": to_cells[..., onward].sum(-1) / max(cells[onward].sum(), 1),
        "walled": groups[..., RELATIONS.index("walled")],
        "onward": by_edge[..., 0],
        "apart": by_edge[..., 1],
    }


def example_maze(test: Problems) -> Problems:
    """The first maze with a long path, or else the first."""
    first: Problems = take(test, [np.argmax(test.maze.length >= LONG_PATH)])
    return first


def adjacency(
    lattice: Lattice, network: Transformer, validation: Problems, test: Problems
) -> dict[str, Any]:
    """The head that best picks out the next cells, and the one that best picks out their edges.

    The first one's score is its attention to a cell that can come next, less that to a walled
    neighbour. The cell just left is not counted, or a previous-token head would score. The second
    is for networks that keep an edge on a token that names no cell, such as its semicolon.
    """
    tried, scored = _means(lattice, network, validation), _means(lattice, network, test)
    example = example_maze(test)
    shown = jax.device_get(attended(lattice, network, example))

    layer, head = np.unravel_index((tried["open"] - tried["walled"]).argmax(), tried["open"].shape)
    by_relation, by_distance = np.split(scored["groups"][layer, head], [len(RELATIONS)])
    to_cells = {name: scored[name][layer, head] for name in ("open", "walled")}
    to_cells |= {"layer": layer, "head": head, "scores": scored["open"] - scored["walled"]}
    to_cells |= {"by-relation": by_relation, "by-distance": by_distance}
    to_cells["example"] = shown.cells[0, layer, head]

    preference = tried["onward"] - tried["apart"]
    layer, head, token = np.unravel_index(preference.argmax(), preference.shape)
    to_edges = {name: scored[name][layer, head, token] for name in ("onward", "apart")}
    to_edges |= {"layer": layer, "head": head, "token": token}
    in_slot = lattice.edge_between[*example.listing[0].T, None] == np.arange(len(lattice.ends))
    to_edges["example"] = shown.edges[0, layer, head, ..., token] @ in_slot
    return {"attention": to_cells, "edge-attention": to_edges}
