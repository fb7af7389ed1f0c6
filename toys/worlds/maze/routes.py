"""Judging a route through a maze, and the random walk that any solver must beat."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from toys.worlds.maze.generators import Solved
from toys.worlds.maze.lattice import NOWHERE, Lattice
from toys.worlds.maze.tokens import answer
from toys.worlds.maze.words import FIRST_CELL, Token


class Judged(NamedTuple):
    """Whether a rollout is legal, reaches the target and is exact, and the edges it crosses."""

    legal: Bool[Array, "*batch"]  # it starts at the origin, and crosses no wall
    reached: Bool[Array, "*batch"]  # <PATH_END> follows the target, however it got there
    exact: Bool[Array, "*batch"]  # both, in the fewest steps
    crossed: Bool[Array, "*batch edges"]


def route(tokens: Int[Array | np.ndarray, "*batch steps"]) -> Int[Array, "*batch steps"]:
    """The cells before the first token that is not one, followed by NOWHERE."""
    return jnp.where((tokens < FIRST_CELL).cumsum(-1) == 0, tokens - FIRST_CELL, NOWHERE)


def judge(lattice: Lattice, maze: Solved, tokens: Int[Array, " steps"]) -> Judged:
    """Score the tokens after one maze's <PATH_START>. Any shortest path is exact."""
    cells = route(tokens)
    length, moves = (cells != NOWHERE).sum(), cells[1:] != NOWHERE
    edges = jnp.where(moves, jnp.asarray(lattice.edge_between)[cells[:-1], cells[1:]], NOWHERE)
    legal = (cells[0] == maze.origin) & jnp.all(maze.layout[edges] & (edges >= 0), where=moves)
    ended = tokens[jnp.minimum(length, len(tokens) - 1)] == Token.PATH_END
    reached = ended & (length > 0) & (cells[length - 1] == maze.target)
    crossed = (edges[:, None] == jnp.arange(len(maze.layout))).any(0)
    return Judged(legal, reached, legal & reached & (length == maze.length), crossed)


def random_walk(lattice: Lattice, key: PRNGKeyArray, maze: Solved) -> Int[Array, " cells+1"]:
    """The tokens of a walk that never turns back, and stops at the target or a dead end."""
    exits, neighbours = lattice.exits(maze.layout), jnp.asarray(lattice.neighbours)

    def step(state: tuple[Array, Array], noise: Array) -> tuple[tuple[Array, Array], Array]:
        last, cell = state
        allowed = exits[:, cell] & (neighbours[:, cell] != last)
        going = allowed.any() & (cell != NOWHERE) & (cell != maze.target)
        following = neighbours[jnp.where(allowed, noise, -1).argmax(), cell]
        return (cell, jnp.where(going, following, NOWHERE)), cell

    noise = jax.random.uniform(key, (lattice.cells, 4))
    return answer(jax.lax.scan(step, (jnp.int32(NOWHERE), maze.origin), noise)[1])
