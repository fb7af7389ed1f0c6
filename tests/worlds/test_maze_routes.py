from functools import partial

import jax
import numpy as np
import pytest

from toys.worlds.maze.generators import Mazes, Solved
from toys.worlds.maze.lattice import NOWHERE, Lattice
from toys.worlds.maze.routes import judge, random_walk
from toys.worlds.maze.words import FIRST_CELL, Token

KEY = jax.random.key(0)
END, OTHER = Token.PATH_END - FIRST_CELL, Token.SEMICOLON - FIRST_CELL
judged = jax.jit(judge, static_argnums=0)


@pytest.mark.parametrize(
    ("cells", "legal", "reached", "exact"),
    [
        ([0, 1, 4, END], True, True, True),
        ([0, 3, 4, END, 8, END], True, True, True),
        ([0, 1, 2, 1, 4, END], True, True, False),
        ([0, 1, 2, END], True, False, False),
        ([0, 1, 4, OTHER], True, False, False),
        ([0, 1, 0, 1, 0, 1, 0, 3, 4, 1], True, False, False),
        ([0, 1, 2, 5, 4, END], False, True, False),
        ([0, 4, END], False, True, False),
        ([0, 0, 4, END], False, True, False),
        ([1, 4, END], False, True, False),
        ([END], False, False, False),
    ],
)
def test_routes_through_a_maze_with_two_shortest_paths(cells, legal, reached, exact):
    lattice = Lattice(3)
    opened = lattice.edge_between[[0, 0, 1, 3, 1, 7], [1, 3, 4, 4, 2, 8]]
    maze = Solved(np.isin(range(12), opened), np.array([0, 1, 4] + [NOWHERE] * 6))
    found = judged(lattice, maze, FIRST_CELL + np.array(cells + [4] * (10 - len(cells))))
    assert (found.legal, found.reached, found.exact) == (legal, reached, exact)
    if exact:
        steps = lattice.edge_between[cells[:2], cells[1:3]]
        assert set(np.flatnonzero(found.crossed)) == set(steps)


def test_the_random_walk_is_exact_as_often_as_the_forks_on_the_path_imply():
    world, count = Mazes(4, "kruskal"), 4000
    lattice = world.lattice

    @jax.jit
    def run():
        mazes = world.sample(KEY, count)
        keys = jax.random.split(jax.random.key(1), count)
        walks = jax.vmap(partial(random_walk, lattice))(keys, mazes)
        return mazes, jax.vmap(partial(judge, lattice))(mazes, walks)

    mazes, found = jax.device_get(run())
    probabilities = []
    for layout, path in zip(*mazes, strict=True):
        ways = np.bincount(lattice.ends[layout].ravel())[path[path != NOWHERE][:-1]]
        probabilities.append(1 / ways[0] / np.prod(ways[1:] - 1))
    assert found.legal.all()
    assert found.exact.mean() == pytest.approx(np.mean(probabilities), abs=0.02)
