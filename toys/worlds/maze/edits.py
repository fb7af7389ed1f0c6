"""Edges to open or close in a solved maze, chosen for what they do to its solution."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from toys.worlds.maze.generators import Solved
from toys.worlds.maze.lattice import NOWHERE, Lattice, Layout


class Changes(NamedTuple):
    """Edges whose opening or closing would, or would not, change a maze's solution.

    Each is given by its number, and drawn uniformly from those that qualify.
    """

    usable: Bool[Array, "*batch"]  # every edge below was found
    shortcut: Int[Array, "*batch"]  # closed; opening it makes the solution shorter
    cut: Int[Array, "*batch"]  # on the old solution, and not on the shorter one
    spare: Int[Array, "*batch"]  # the way into a dead end that neither solution uses
    useless: Int[Array, "*batch"]  # closed, beside the old solution, and of no help if opened
    extras: Int[Array, "*batch extras"]  # closed; with the shortcut, of no help even together


def solve(lattice: Lattice, maze: Solved, layout: Layout) -> Solved:
    """The maze's origin and target in another layout, which must join them."""
    distances = lattice.distances(layout, maze.target)
    return Solved(layout, lattice.descend(layout, distances, maze.origin))


def propose(lattice: Lattice, key: PRNGKeyArray, maze: Solved, extras: int) -> Changes:
    """Changes to one maze. No new edge leads to a cell that the maze does not reach."""
    edges, ends = jnp.arange(len(maze.layout)), jnp.asarray(lattice.ends)
    noise = jax.random.uniform(key, (4 + extras, len(edges)))
    degree = lattice.exits(maze.layout).sum(0)
    closed = ~maze.layout & (degree[ends] > 0).all(1)

    def pick(allowed: Layout, noise: Array) -> Array:
        return jnp.where(allowed.any(), jnp.where(allowed, noise, -1).argmax(), NOWHERE)

    def cells_via(layout: Layout) -> Int[Array, " edges"]:
        """The length of the best path that crosses each edge, were it open."""
        there, back = (lattice.distances(layout, end)[ends] for end in (maze.origin, maze.target))
        return (there + back[:, ::-1]).min(1) + 2

    def ends_on(solved: Solved) -> Bool[Array, "edges 2"]:
        return (ends[..., None] == solved.path).any(-1)

    via = cells_via(maze.layout)
    shortcut = pick(closed & (via < maze.length), noise[0])
    shorter = solve(lattice, maze, maze.layout | (edges == shortcut))
    # An open edge between two cells of a shortest path is a step of it.
    old, new = (maze.layout & ends_on(each).all(1) for each in (maze, shorter))
    cut = pick(old & ~new, noise[1])
    dead_end = (degree[ends] == 1) & ~ends_on(maze) & ~ends_on(shorter)
    spare = pick(maze.layout & dead_end.any(1), noise[2])
    useless = pick(closed & (via > maze.length) & ends_on(maze).any(1), noise[3])

    def add(layout: Layout, noise: Array) -> tuple[Layout, Array]:
        edge = pick(closed & ~layout & (cells_via(layout) > shorter.length), noise)
        return layout | (edges == edge), edge

    found = shortcut, cut, spare, useless, jax.lax.scan(add, shorter.layout, noise[4:])[1]
    return Changes((jnp.hstack(found) != NOWHERE).all(), *found)
