from collections import Counter
from functools import cache

import jax
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree, shortest_path
from scipy.stats import chi2_contingency, chisquare

from toys import InputError
from toys.worlds.maze.files import on_lattice, read_mazes
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.lattice import NOWHERE
from toys.worlds.maze.tokens import tokenise
from toys.worlds.maze.words import Token, vocabulary

KEY = jax.random.key(0)
WORLDS = [
    Mazes(6),
    Mazes(5, reach=12),
    Mazes(5, "forkless"),
    Mazes(4, "kruskal"),
    Mazes(4, percolation=0.1),
    Mazes(3, "percolation", percolation=0.2),
]


@cache
def sampled(world, count=200, part=None):
    return jax.device_get(jax.jit(world.sample, static_argnums=(1, 2))(KEY, count, part))


def graph(lattice, weights):
    return coo_array((weights.astype(float), lattice.ends.T), (lattice.cells,) * 2).toarray()


@pytest.mark.parametrize("world", WORLDS, ids=str)
def test_layouts_have_their_shape_and_paths_are_shortest_by_scipy(world):
    lattice = world.lattice
    for layout, path in zip(*sampled(world), strict=True):
        path, passages = path[path != NOWHERE], graph(lattice, layout)
        if not layout.any():
            assert (world.generator, len(path)) == ("percolation", 0)
            continue
        assert layout[lattice.edge_between[path[:-1], path[1:]]].all()
        assert 0 < len(path) - 1 == shortest_path(passages, directed=False)[path[0], path[-1]]
        if not world.percolation:
            degrees = (passages + passages.T).sum(0)
            sizes = np.bincount(connected_components(passages, directed=False)[1])
            assert sizes.max() == layout.sum() + 1 == (degrees > 0).sum()
            if world.generator == "forkless":
                assert degrees.max() <= 2
            else:
                assert layout.sum() == world.most_edges


def plain_layout(lattice, generator, rng):
    """Depth-first search with a stack, and SciPy's Kruskal."""
    if generator == "kruskal":
        tree = minimum_spanning_tree(graph(lattice, 1 + rng.random(len(lattice.ends))))
        return frozenset(lattice.edge_between[tree.nonzero()])
    stack, edges = [rng.integers(lattice.cells)], []
    seen = set(stack)
    while stack:
        if fresh := sorted(set(lattice.neighbours[:, stack[-1]]) - seen):
            stack.append(fresh[rng.integers(len(fresh))])
            seen.add(stack[-1])
            edges.append(lattice.edge_between[stack[-2], stack[-1]])
        elif generator == "forkless":
            break
        else:
            stack.pop()
    return frozenset(edges)


@pytest.mark.parametrize("generator", ["depth-first", "forkless", "kruskal"])
def test_layouts_are_as_likely_as_under_the_plain_algorithm(generator):
    world, rng = Mazes(3, generator), np.random.default_rng(0)
    ours = Counter(frozenset(np.flatnonzero(layout)) for layout in sampled(world, 4000).layout)
    theirs = Counter(plain_layout(world.lattice, generator, rng) for _ in range(4000))
    assert chi2_contingency([(ours[each], theirs[each]) for each in ours | theirs]).pvalue > 1e-3


def test_endpoints_are_uniform_over_distinct_pairs():
    mazes = sampled(Mazes(3, "kruskal"), 4000)
    pairs = Counter(zip(mazes.origin.tolist(), mazes.target.tolist(), strict=True))
    assert len(pairs) == 9 * 8
    assert chisquare(list(pairs.values())).pvalue > 1e-3


def least_picture(lattice, layout):
    """The maze drawn in pixels, under the rotation or mirroring that sorts first."""
    picture = np.zeros((2 * lattice.side - 1,) * 2, bool)
    picture[tuple(np.sum(np.divmod(lattice.ends[layout], lattice.side), -1))] = True
    return min(np.rot90(p, turns).tobytes() for p in (picture, picture.T) for turns in range(4))


def test_no_test_layout_occurs_in_training_turned_or_mirrored():
    world = Mazes(4)
    train, test = (sampled(world, 2000, part).layout for part in ("train", "test"))
    pictures = [{least_picture(world.lattice, each) for each in part} for part in (train, test)]
    assert not pictures[0] & pictures[1]
    assert 350 < len(pictures[0]) < 500
    assert len(np.unique(jax.vmap(world.lattice.canonical)(train), axis=0)) == len(pictures[0])


@pytest.mark.parametrize("world", [WORLDS[2], WORLDS[5]], ids=str)
def test_tokens_spell_the_maze_with_its_edges_in_any_order(world, tmp_path):
    mazes, words = sampled(world), np.array(vocabulary(world.side))
    write = jax.jit(jax.vmap(lambda key, maze: tokenise(world, key, maze)))
    tokens = np.asarray(write(jax.random.split(KEY, 200), mazes))
    usable = mazes.layout.any(1)
    lengths = usable * (4 * mazes.layout.sum(1) + mazes.length + 10)
    assert np.array_equal(tokens != Token.PADDING, np.arange(tokens.shape[1]) < lengths[:, None])
    (tmp_path / "mazes").write_text("\n".join(" ".join(words[row]) for row in tokens))
    read, unfit = on_lattice(read_mazes(tmp_path / "mazes"), world.lattice)
    assert unfit == 0
    assert all(np.array_equal(a, b[usable]) for a, b in zip(read, mazes, strict=True))

    index = mazes.layout.sum(1).argmax()
    same = jax.tree.map(lambda leaf: leaf[[index] * 200], mazes)
    firsts = np.asarray(write(jax.random.split(KEY, 200), same))[:, [1, 3]]
    assert len(np.unique(firsts, axis=0)) > 1.8 * mazes.layout[index].sum()


def test_impossible_worlds_are_refused():
    for options in ({"side": 1}, {"side": 3, "reach": 10}, {"side": 3, "generator": "percolation"}):
        with pytest.raises(InputError):
            Mazes(**options)
