"""Where a run's mazes come from, and the prompts that pose them."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from toys.analysis.batching import map_in_batches, rows, take
from toys.errors import InputError
from toys.worlds.maze.generators import Mazes, Solved
from toys.worlds.maze.lattice import Lattice
from toys.worlds.maze.tokens import answer, drop_padding, list_edges, prompt
from toys.worlds.splits import Part, belongs

from .settings import World

BATCH = 50
SHOWN = 4  # test mazes that a run keeps for its figures
LONG_PATH = 6  # cells; the shortest path in the authors' test sets
MOST_ADDED = 3  # edges that an edit adds to a list
_DRAWN, _PATIENCE = 4096, 100


class Problems(NamedTuple):
    """Mazes, each with its edges in the order in which a network will read them."""

    maze: Solved
    listing: Int[Array | np.ndarray, "count slots 2"]

    @property
    def prompts(self) -> Int[Array, "count length"]:
        tokens = jax.vmap(prompt)(jnp.asarray(self.listing), self.maze.origin, self.maze.target)
        return jax.vmap(drop_padding)(tokens)

    @property
    def with_paths(self) -> Int[Array, "count longer"]:
        """The prompts, each followed by its true path in a place for every cell of the grid."""
        return jnp.hstack([self.prompts, jax.vmap(answer)(self.maze.path)[:, :-1]])


def world_of(s: World) -> Mazes:
    return Mazes(s.side, s.generator, reach=s.reach, percolation=s.percolation)


def draw(world: Mazes, key: PRNGKeyArray, part: Part, count: int) -> Problems:
    """Mazes whose layouts belong to a part. A small grid's layouts recur, with other questions."""
    found: list[Problems] = []
    while sum(map(rows, found)) < count:
        problems, forms = jax.device_get(_draw(world, jax.random.fold_in(key, len(found))))
        found.append(take(problems, np.asarray(belongs(forms, part)) & (problems.maze.length > 0)))
        if len(found) > _PATIENCE and not sum(map(rows, found)):
            raise InputError(f"This world has too few layouts to keep any for the {part} set.")
    drawn: Problems = jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *found)
    return drawn


def pose(lattice: Lattice, key: PRNGKeyArray, mazes: Solved, slots: int) -> Problems:
    keys = jax.random.split(key, rows(mazes))
    return Problems(mazes, jax.vmap(partial(list_edges, lattice, slots=slots))(keys, mazes.layout))


def canonical(lattice: Lattice, layouts: np.ndarray | Array) -> Int[np.ndarray, "count words"]:
    return np.asarray(map_in_batches(partial(_canonical, lattice), layouts, _DRAWN))


@partial(jax.jit, static_argnums=0)
def _canonical(lattice: Lattice, layouts: Array) -> Array:
    return jnp.asarray(jax.vmap(lattice.canonical)(layouts))


@partial(jax.jit, static_argnums=0)
def _draw(world: Mazes, key: PRNGKeyArray) -> tuple[Problems, Array]:
    maze_key, list_key = jax.random.split(key)
    mazes = world.sample(maze_key, _DRAWN)
    forms = _canonical(world.lattice, mazes.layout)
    return pose(world.lattice, list_key, mazes, world.most_edges), forms
