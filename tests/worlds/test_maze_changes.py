from functools import partial

import jax
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from toys.worlds.maze.edits import propose
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.lattice import NOWHERE

KEY = jax.random.key(0)


@pytest.mark.parametrize("world", [Mazes(5, "kruskal"), Mazes(6, reach=25)], ids=str)
def test_each_change_does_to_the_solution_what_its_name_says_by_scipy(world):
    lattice = world.lattice

    @jax.jit
    def run():
        mazes = world.sample(KEY, 150)
        keys = jax.random.split(KEY, 150)
        return mazes, jax.vmap(partial(propose, lattice, extras=2))(keys, mazes)

    def cells_needed(layout, path, opened=(), closed=()):
        edges = np.arange(len(layout))
        layout = (layout | np.isin(edges, opened)) & ~np.isin(edges, closed)
        graph = coo_array((layout * 1.0, lattice.ends.T), (lattice.cells,) * 2).toarray()
        return 1 + shortest_path(graph, directed=False, indices=path[0])[path[-1]]

    mazes, changes = jax.device_get(run())
    assert changes.usable.sum() > 30
    for layout, path, usable, shortcut, cut, spare, useless, extras in zip(
        *mazes, *changes, strict=True
    ):
        path = path[path != NOWHERE]
        length = partial(cells_needed, layout, path)
        if shortcut == NOWHERE:
            inside = np.isin(lattice.ends, lattice.ends[layout]).all(1)
            assert all(length([edge]) == len(path) for edge in np.flatnonzero(inside & ~layout))
        if not usable:
            continue
        shorter = length([shortcut])
        assert not layout[[shortcut, useless, *extras]].any()
        assert len({shortcut, *extras}) == 3
        assert layout[[cut, spare]].all()
        assert shorter < len(path) == length([useless]) == length(closed=[spare])
        assert length(closed=[cut]) == np.inf
        assert shorter == length([shortcut], [cut, spare]) == length([shortcut, *extras])
        assert length(extras) > shorter
        assert np.isin(lattice.ends[useless], path).any()
