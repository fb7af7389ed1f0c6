"""The maze papers' measures, on planted structure and against plain loops."""

import jax
import numpy as np
import pytest

from toys.runs.metrics import flatten_measurements
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.lattice import NOWHERE
from toys.worlds.maze.tokens import by_slot
from toys.worlds.maze.words import FIRST_CELL
from toys_experiments.maze.maze_structure import walls
from toys_experiments.maze.maze_structure.adjacency import edge_groups
from toys_experiments.maze.maze_world_model import edge_code
from toys_experiments.maze.mazes import draw

KEY = jax.random.key(0)
WORLD = Mazes(4, "kruskal")
LATTICE = WORLD.lattice


def test_the_search_finds_the_token_and_the_mean_in_which_walls_are_planted(monkeypatch):
    rng = np.random.default_rng(0)
    code = rng.normal(size=(24, 32))

    def planted(network, posed):
        residuals = rng.normal(size=(len(posed.listing), 2, 10, 32))
        residuals[:, 1, 2] = residuals[:, 0, 7] = posed.maze.layout @ code
        return walls.Readings(posed, residuals)

    monkeypatch.setattr(walls, "readings", planted)
    sets = (draw(WORLD, KEY, part, 300) for part in ("train", "validation", "test"))
    found = flatten_measurements(walls.probe_walls(LATTICE, None, *sets))
    for name, site in (("one-token", (1, 2)), ("edge-mean", (0, 7))):
        assert (found[f"{name}/layer"], found[f"{name}/place"]) == site
        assert found[f"{name}/whole"] == found[f"{name}/with-border"] == 1
    assert max(found["walls/accuracy"], found["list-end/accuracy"]) < 0.7
    assert 0.75 < found["walls/with-counts"] < 0.9  # noise adds nothing to the token counts


def test_edges_are_grouped_as_a_loop_over_the_path_groups_them():
    posed = draw(Mazes(4, "percolation", percolation=0.6), KEY, "test", 12)
    found, tokens = np.asarray(jax.jit(edge_groups)(posed)), np.asarray(by_slot(posed.prompts))
    expected = np.zeros_like(found)
    for maze, padded in enumerate(posed.maze.path):
        path = padded[padded != NOWHERE].tolist()
        for step, cell in enumerate(path[:-1]):
            for slot, ends in enumerate(posed.listing[maze].tolist()):
                just_crossed = step > 0 and set(ends) == {cell, path[step - 1]}
                if NOWHERE not in ends and path[-1] not in ends and not just_crossed:
                    group = 0 if cell in ends else 1
                    expected[maze, step, slot, :, group] = tokens[maze, slot] != FIRST_CELL + cell
    assert expected[..., 0].any()
    assert np.array_equal(found, expected)


def test_a_pair_of_even_and_odd_heads_is_found_and_one_alone_is_not():
    odd = np.indices((4, 4)).sum(0).ravel() % 2
    heads = np.stack([np.full(16, 0.9), 0.6 * odd, 0.1 + 0.8 * (1 - odd)])
    found = edge_code.parity_heads(LATTICE, heads, heads)
    assert (found["heads"].tolist(), found["found"]) == ([2, 1], True)
    assert found["score"] == pytest.approx(0.6)
    assert not edge_code.parity_heads(LATTICE, heads[:2], heads[:2])["found"]
    assert not edge_code.parity_heads(LATTICE, heads, heads[::-1])["found"]


def test_an_edge_s_whole_code_has_its_cells_latents_and_not_those_that_all_share(monkeypatch):
    edge, turned = np.divmod(np.arange(480) % 48, 2)
    # A latent for each edge, one for the cell that is written first, and one that is always on.
    first = LATTICE.ends[edge, turned]
    latents = np.hstack([np.eye(24)[edge], 2 * np.eye(16)[first], np.ones((480, 1))])
    monkeypatch.setattr(edge_code, "encode", lambda dictionary, stream: stream)
    rows = edge_code.Listed(latents[:, None], edge, turned)
    trees = edge_code.select(LATTICE, None, (rows, rows), 0, 3)
    assert np.array_equal(trees.latents, np.eye(24, 41))
    code = edge_code.whole_code(None, rows, edge_code.code_of(None, rows, 0, trees))
    for index, (low, high) in enumerate(LATTICE.ends):
        assert np.flatnonzero(code.latents[index]).tolist() == [index, 24 + low, 24 + high]
        assert code.typical[index, :, 24 + low].tolist() == [2, 0]
