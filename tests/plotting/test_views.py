"""The pictures of a model at work, read back from the artists that they draw."""

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from toys import InputError, explore
from toys.worlds.maze.generators import Mazes
from toys.worlds.othello.boards import truth
from toys.worlds.othello.rules import Othello

OTHELLO, MAZES = Othello(8), Mazes(2)
MAZE = (
    "<ADJLIST_START> (0,1) <--> (0,0) ; (1,0) <--> (0,0) ; <ADJLIST_END> <ORIGIN_START> (1,0) "
    "<ORIGIN_END> <TARGET_START> (0,1) <TARGET_END> <PATH_START>"
)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ax():
    return Figure().subplots()


def discs(axes, red):
    circles = (each for each in axes.patches if isinstance(each, Circle))
    cells = (each.center for each in circles if each.get_facecolor()[0] == red)
    return {f"{'abcdefgh'[x]}{y + 1}" for x, y in cells}


def lines(axes, label):
    return [line.get_xydata().tolist() for line in axes.lines if line.get_label() == label]


def test_the_board_after_an_opening_with_a_models_move():
    logits = np.zeros((2, 3, 61))
    logits[1, 0, OTHELLO.encode("f6")] = 30
    games = {"tokens": np.stack([OTHELLO.encode(each) for each in ("d3 c3 c4", "f5 d6 c3")])}
    axes = explore.show_board(OTHELLO, games, index=1, position=0, logits=logits).axes[0]
    assert (discs(axes, 0), discs(axes, 1)) == ({"d5", "e4", "e5", "f5"}, {"d4"})
    assert axes.get_title() == "After f5: White to play"
    assert lines(axes, "Legal on this board") == [[[5, 3], [3, 5], [5, 5]]]
    assert axes.images[0].get_array()[5, 5] == pytest.approx(1)


@pytest.mark.parametrize("relative", [True, False])
def test_a_perfect_reading_has_only_its_planted_mistake_outlined(relative, ax):
    games = truth(OTHELLO, OTHELLO.replay(OTHELLO.encode("f5 d6 c3 d3")[None]))
    reading = np.eye(3)[games.board if relative else games.colours]
    reading[0, 2, 7] = 0, 1, 0
    explore.show_board(OTHELLO, games.tokens, reading=reading, relative=relative, ax=ax)
    assert [each.xy for each in ax.patches if isinstance(each, Rectangle)] == [(6.5, -0.5)]


def test_attention_shades_the_square_of_the_move_attended_to(ax):
    pattern = np.zeros((1, 2, 3, 3))
    pattern[0, 1, 2, 1] = 1
    read = {"blocks.0.attn.hook_pattern": pattern}
    assert explore.show_board(OTHELLO, "f5 d6 c3", attention=read, head=1, ax=ax) is ax.figure
    assert np.argwhere(ax.images[0].get_array()).tolist() == [[5, 3]]


def test_a_maze_is_drawn_from_its_text_with_a_rollout_and_logits():
    logits = np.zeros((1, 17, 15))
    logits[0, -1, MAZES.encode("(1,0)")] = 30
    rollout = MAZES.encode("(1,0) (0,0) (0,1) <PATH_END> (1,1)")[None]
    axes = explore.show_maze(MAZES, MAZE, logits=logits, rollout=rollout).axes[0]
    walls = [each.tolist() for each in axes.collections[0].get_segments()]
    assert sorted(walls) == [[[0.5, 0.5], [0.5, 1.5]], [[0.5, 0.5], [1.5, 0.5]]]
    assert lines(axes, "Rollout") == [[[0, 1], [0, 0], [1, 0]]]
    assert (lines(axes, "Origin"), lines(axes, "Target")) == ([[[0, 1]]], [[[1, 0]]])
    assert axes.images[0].get_array()[1, 0] == pytest.approx(1)


def test_attention_to_an_edges_tokens_and_a_misread_wall_land_on_their_edges(ax):
    pattern = np.zeros((1, 1, 17, 17))
    pattern[..., -1, [7, 8, 14]] = 0.3, 0.5, 0.2  # two tokens of the second edge, and the target
    is_open = np.broadcast_to([0.1, 0.1, 0.9, 0.1], (1, 17, 4))  # the first is misread
    reading = np.stack([1 - is_open, is_open], -1)
    explore.show_maze(MAZES, MAZES.encode(MAZE), attention=pattern, reading=reading, ax=ax)
    assert ax.images[0].get_array().tolist() == [[0, 0.2], [0, 0]]
    assert ax.collections[0].get_segments()[-1].tolist() == [[0, 0], [0, 1]]
    (wrong,) = (each for each in ax.collections if each.get_label() == "Wall read, but not there")
    assert [each.tolist() for each in wrong.get_segments()] == [[[0.5, -0.5], [0.5, 0.5]]]


@pytest.mark.parametrize(
    ("show", "world", "text"),
    [(explore.show_maze, MAZES, MAZE), (explore.show_board, OTHELLO, "f5 d6")],
)
def test_a_legend_in_a_users_axes_does_not_cover_the_picture(show, world, text, ax):
    show(world, text, ax=ax).draw_without_rendering()
    assert ax.get_legend().get_window_extent().y1 < ax.get_window_extent().y0


def test_attention_patterns_have_every_tokens_label():
    pattern = np.random.default_rng(0).dirichlet(np.ones(17), (2, 3, 17))
    labels = MAZES.decode([MAZES.encode(MAZE)[::-1], MAZES.encode(MAZE)])
    axes = explore.show_attention(pattern, labels, index=1, head=[2, 0]).axes[0]
    np.testing.assert_array_equal(axes.images[0].get_array(), pattern[1, 2])
    for ticks in (axes.get_xticklabels(), axes.get_yticklabels()):
        assert [each.get_text() for each in ticks] == MAZE.split()


def test_gates_have_a_column_for_each_step(ax):
    gates = {f"encoder.{t}.write_gate": np.array([[t / 16, 1]]) for t in range(12)}
    explore.show_gates(dict(sorted(gates.items())), "a b c " * 4, ax=ax)  # as `jit` sorts them
    assert ax.images[0].get_array().tolist() == [[1] * 12, [t / 16 for t in range(12)]]


def test_certain_beliefs_are_the_corners_of_an_equilateral_triangle():
    points = explore.show_simplex(np.eye(3)[None]).axes[0].collections[0].get_offsets()
    assert np.linalg.norm(points - np.roll(points, 1, 0), axis=1) == pytest.approx(np.ones(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explore.show_board(OTHELLO, "f5 a1"), "Move 2, a1, is illegal"),
        (lambda: explore.show_board(OTHELLO, "f5", position=1), "1 positions"),
        (lambda: explore.show_board(OTHELLO, "f5", logits=np.ones((1, 1, 13))), "61 tokens"),
        (lambda: explore.show_maze(MAZES, "(0,0) <--> (1,1) ;"), "not an edge"),
        (lambda: explore.show_attention(np.ones((1, 2, 3, 3)), ["a"]), "3 positions"),
        (lambda: explore.show_attention(np.ones((2, 3, 3)), ax=Figure().subplots()), "2 panels"),
        (lambda: explore.show_gates({"0.write_gate": 0, "0.state": 0}), "one gate"),
        (lambda: explore.show_gates({"blocks.0.0.state": 0, "blocks.1.0.state": 0}), "one layer"),
        (lambda: explore.show_board(OTHELLO, "f5", logits=np.ones((1, 1, 99))), "61 tokens"),
        (lambda: explore.show_simplex(jax.numpy.ones((5, 4))), r"\(5, 4\)"),
    ],
)
def test_what_does_not_fit_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
