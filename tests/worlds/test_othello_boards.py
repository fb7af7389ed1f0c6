from functools import cache
from itertools import product

import jax
import numpy as np
import pytest

from toys.worlds.othello.boards import BLACK, EMPTY, MINE, WHITE, YOURS, board_without_flips, truth
from toys.worlds.othello.edits import change_boards
from toys.worlds.othello.rules import Othello

WORLD = Othello(8)


@cache
def sampled():
    games = jax.jit(WORLD.sample, static_argnums=1)(jax.random.key(0), 500)
    return games, jax.device_get(jax.jit(truth, static_argnums=0)(WORLD, games))


def legal_squares(board):
    """By walking the grid."""
    at, found = dict(zip(product(range(8), repeat=2), board, strict=True)), set()
    for (row, column), (down, right) in product(at, product((-1, 0, 1), repeat=2)):
        steps = 1
        while at.get((row + steps * down, column + steps * right)) == YOURS and (down or right):
            steps += 1
        end = at.get((row + steps * down, column + steps * right))
        if at[row, column] == EMPTY and steps > 1 and end == MINE:
            found.add(8 * row + column)
    return found


def test_labels_follow_the_true_mover_across_passes():
    games, known = sampled()
    assert np.array_equal(known.colours == BLACK, games.after.black.squares(8)[:, :-1])
    assert np.array_equal(known.colours == WHITE, games.after.white.squares(8)[:, :-1])
    assert np.take_along_axis(known.legal, known.following[..., None], -1)[known.scored].all()
    last_disc = np.take_along_axis(known.board, WORLD.token_squares[known.tokens - 1, None], -1)
    passed = (known.black_moved == known.black_to_move)[known.scored]
    assert 100 < passed.sum() < 400
    assert np.array_equal(last_disc[known.scored, 0], np.where(passed, MINE, YOURS))


def test_without_flips_a_disc_is_wrong_if_it_flipped_an_odd_number_of_times():
    _, known = sampled()
    wrong = np.asarray(board_without_flips(WORLD, known)) != known.board
    assert np.array_equal(wrong, known.flipped.cumsum(1) % 2)
    assert 1 - wrong[known.scored].mean() == pytest.approx(0.805, abs=0.01)


@pytest.mark.parametrize(("kind", "discs"), [("flip", 1), ("erase", 1), ("either", 3)])
def test_changed_boards_have_the_moves_of_a_walk_over_the_grid(kind, discs):
    known = jax.tree.map(lambda leaf: leaf[:40], sampled()[1])
    options = {"kind": kind, "moves": range(5, 31), "discs": discs, "centre": kind == "flip"}
    changes = jax.device_get(change_boards(WORLD, jax.random.key(1), known, **options))
    assert changes.usable.all()
    assert 4 <= changes.last.min() < changes.last.max() <= 29
    assert np.array_equal(changes.before, known.board[np.arange(40), changes.last])
    changed = changes.before != changes.after
    assert (changed.sum(1) == discs).all()
    assert (changes.before[changed] != EMPTY).all()
    assert changed[:, [27, 28, 35, 36]].any() == (kind == "flip")
    erased = set(changes.after[changed] == EMPTY)
    assert erased == {"flip": {False}, "erase": {True}, "either": {False, True}}[kind]
    for before, after, legal in zip(
        changes.before, changes.after, changes.legal_after, strict=True
    ):
        assert set(WORLD.token_squares[legal[1:]]) == legal_squares(after) != legal_squares(before)
