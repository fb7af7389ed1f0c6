from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import jax
import numpy as np
import pytest

import toys
from toys.models.transformer import Transformer
from toys.runs.loading.request import make_request
from toys.runs.runner import plan_for
from toys.worlds.maze.files import Written, as_line
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.lattice import NOWHERE
from toys.worlds.maze.tokens import by_slot
from toys.worlds.maze.words import FIRST_CELL, Token
from toys_experiments.maze.maze_structure.method import halfway
from toys_experiments.maze.maze_world_model.edge_code import edges_of
from toys_experiments.maze.maze_world_model.steering import Cases
from toys_experiments.maze.mazes import draw
from toys_experiments.maze.network import architecture

KEY = jax.random.key(0)
PAPERS = ("maze-structure", "maze-world-model")
SAMPLE = Path(__file__).resolve().parents[3] / "shared/data/maze/maze-dataset-sample.txt"


def corridors(*lengths):
    """A file of straight mazes along the first row."""
    rows = ([(0, column) for column in range(length)] for length in lengths)
    mazes = (Written(list(pairwise(row)), row) for row in rows)
    Path("mazes.txt").write_text("\n".join(map(as_line, mazes)))
    return "mazes.txt"


def test_both_papers_describe_the_same_networks():
    one, other = (make_request(name, preset="quick").settings for name in PAPERS)
    assert (one.world, one.model, one.train) == (other.world, other.model, other.train)
    plans = (plan_for(make_request(name, preset="smoke")) for name in PAPERS)
    assert len({plan.identity("rotary", 0) for plan in plans}) == 1


@pytest.mark.parametrize(
    ("preset", "context", "published"), [("hallway", 256, 1_238_076), ("paper", 512, 9_639_484)]
)
def test_the_presets_have_the_sizes_of_hallway_and_jirpy(preset, context, published):
    shape = architecture(make_request("maze-structure", preset=preset).settings, "learned")
    shape = replace(shape, context=context, vocabulary=FIRST_CELL + 49)
    leaves = jax.tree.leaves(jax.eval_shape(lambda: Transformer(shape, key=KEY)))
    assert sum(leaf.size for leaf in leaves) == published


@pytest.mark.parametrize("name", PAPERS)
def test_each_paper_has_one_headline(name):
    request = make_request(name)
    assert [c.kind for c in request.experiment.claims(request.settings)].count("headline") == 1


@pytest.mark.long
def test_a_run_counts_its_layouts_and_the_mazes_of_a_file_that_do_not_fit():
    changes = {"analysis.file": corridors(2, 3, 4, 5, 6), "train.steps": 5}
    results = toys.run("maze-structure", changes, preset="smoke", progress=False)
    assert (results["file/mazes"], results["file/unfit"]) == (3, 2)
    assert results["file/walk/exact"] == 1  # a corridor leaves no choice
    assert (results["layouts/train"], results["layouts/both"]) == (5 * 4, 0)
    assert "3 fit the grid and 2 do not" in (results.folder / "figures/solving.txt").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not SAMPLE.exists(), reason="maze-dataset's sample is absent")
def test_every_maze_of_maze_datasets_sample_is_solved_or_counted_as_unfit():
    changes = {"analysis.file": str(SAMPLE), "world.side": 5}
    results = toys.run("maze-structure", changes, preset="smoke", progress=False)
    lines = [line for line in SAMPLE.read_text().splitlines() if "<ADJLIST_START>" in line]
    too_large = sum(any(digit in line for digit in "56789") for line in lines)
    assert (results["file/mazes"], results["file/unfit"]) == (200 - too_large, too_large)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        (0, {"analysis.file": "absent.txt"}, "Cannot read mazes from absent.txt"),
        (0, {"analysis.file": "mazes.txt"}, "None of the 2 mazes in mazes.txt fits"),
        (0, {"world.reach": 99}, "world.reach must be none, or at most"),
        (0, {"world.generator": "percolation"}, "world.percolation of 0.1 up"),
        (0, {"model.heads": 7}, "multiple of 7"),
        (1, {"world.generator": "forkless"}, "must have forks"),
        (1, {"dictionary.block": 3}, "before the last block"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(name, changes, message):
    corridors(7, 8)
    with pytest.raises(toys.InputError, match=message):
        toys.run(PAPERS[name], changes, progress=False)
    assert not Path("runs").exists()


@pytest.mark.parametrize("world", [Mazes(5, "kruskal"), Mazes(5, "depth-first", reach=18)])
def test_each_edited_list_names_the_edges_of_the_maze_it_is_judged_on(world):
    cases = Cases(world.lattice, KEY, draw(world, KEY, "test", 200), 20)
    assert cases.count == 20

    def times_listed(listing):
        edges = edges_of(world.lattice, listing)
        assert (np.diff((edges == NOWHERE).astype(int)) >= 0).all(), "empty slots come last"
        return (edges[..., None] == np.arange(len(world.lattice.ends))).sum(1)

    assert np.array_equal(times_listed(cases.shortcut_for(cases.changes.cut)), cases.moved.layout)
    for added, opened in enumerate(cases.opened, 1):
        assert np.array_equal(times_listed(cases.longer[added]), opened.layout)
        assert (opened.length < cases.maze.length).all()
        repeated = times_listed(cases.repeated[added])
        assert np.array_equal(repeated > 0, cases.maze.layout)
        assert np.array_equal(repeated.sum(1), cases.maze.layout.sum(1) + added)


def test_each_edge_is_given_the_four_tokens_from_its_second_cell_on():
    posed = draw(world := Mazes(4, "percolation", percolation=0.5), KEY, "test", 20)
    for listing, windows in zip(posed.listing, np.asarray(by_slot(posed.prompts)), strict=True):
        cells = FIRST_CELL + listing[listing[:, 0] != NOWHERE]
        following = [[cell, Token.CONNECTOR] for cell in cells[1:, 0]]
        following.append([Token.ADJLIST_END, Token.ORIGIN_START])
        expected = [[b, Token.SEMICOLON, *f] for b, f in zip(cells[:, 1], following, strict=True)]
        assert len(cells) < world.most_edges
        assert windows[: len(cells)].tolist() == expected


def test_half_of_a_rise_is_interpolated_and_no_rise_has_none():
    steps = np.array([0, 10, 30, 100])
    assert halfway(steps, [0.0, 0.2, 0.8, 1.0], start=0.0) == pytest.approx(20)
    assert halfway(steps, [0.0, 0.2, 0.8, 1.0], start=0.6) == pytest.approx(30)
    assert np.isnan(halfway(steps, [0.0, 0.1, 0.2, 0.3], start=0.4))


@pytest.mark.parametrize(("places", "curves"), [([5, 5, 5, 5], 1), ([5, 5, 1, 5], 2)])
def test_the_best_token_is_drawn_once_if_it_is_always_path_start(places, curves, monkeypatch):
    run = toys.load("maze-structure/long")
    stored, planted = type(run).__getitem__, {"learned/one-token/place": np.array(places)}
    monkeypatch.setattr(type(run), "__getitem__", lambda r, key: planted.get(key, stored(r, key)))
    labels = [text.get_text() for text in run.figure("one-token").legends[0].get_texts()]
    assert sum("best token" in each.lower() or "PATH_START" in each for each in labels) == curves
