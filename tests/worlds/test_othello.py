from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
import pytest
from scipy.stats import chisquare

from toys.worlds.othello.bitboards import Bits
from toys.worlds.othello.rules import PAD, Othello


def sampled(side, count):
    return jax.jit(Othello(side).sample, static_argnums=1)(jax.random.key(side), count)


def test_perft():
    """No game has a pass or an end within eight moves, so moves and plies are the same."""
    world, leaves, width = Othello(8), [], 2**16
    play = jax.jit(world.play)
    positions, count = world.start(width), 1
    for depth in range(8):
        parents, tokens = np.nonzero(positions.legal.squares(8)[:count, world.token_squares])
        leaves.append(count := len(parents))
        if depth < 7:  # padded to one size, so that it compiles once
            parents, tokens = (np.pad(x, (0, width - count)) for x in (parents, tokens))
            positions, _ = play(jax.tree.map(lambda x, at=parents: x[at], positions), tokens + 1)
    assert leaves == [4, 12, 56, 244, 1396, 8200, 55092, 390216]


def test_the_tokens_are_othello_gpts():
    assert Othello(8).token_squares.tolist() == [*range(27), *range(29, 35), *range(37, 64)]


def test_sampled_games_agree_with_open_spiel():
    games, squares, passes = sampled(8, 200), Othello(8).token_squares, 0
    after = games.after
    black, white, legal = (
        np.asarray(b.squares(8)) for b in (after.black, after.white, after.legal)
    )
    black_moved = np.asarray(games.black_moved)
    for game, tokens in enumerate(np.asarray(games.tokens)):
        state = pyspiel.load_game("othello").new_initial_state()
        for move, token in enumerate(tokens[tokens != PAD]):
            assert black_moved[game, move] == (state.current_player() == 0)
            state.apply_action(squares[token - 1])
            if state.legal_actions() == [64]:
                state.apply_action(64)
                passes += 1
            planes = np.reshape(state.observation_tensor(0), (3, 64))
            assert np.array_equal([black[game, move], white[game, move]], planes[1:])
            assert np.flatnonzero(legal[game, move]).tolist() == state.legal_actions()
        assert state.is_terminal()
    assert passes > 20


def flipped(board, row, column, colour):
    """By walking the grid, with +1 for Black and -1 for White."""
    found = set()
    for down, right in product((-1, 0, 1), repeat=2) if (row, column) not in board else ():
        line, at = set(), (row + down, column + right)
        while board.get(at) == -colour:
            line.add(at)
            at = (at[0] + down, at[1] + right)
        found |= line if board.get(at) == colour else set()
    return found


@pytest.mark.parametrize("side", [4, 6])
def test_small_boards_agree_with_a_walk_over_the_grid(side):
    games, half = sampled(side, 100), side // 2
    cells = list(product(range(side), repeat=2))
    flips, legal = (np.asarray(bits.squares(side)) for bits in (games.flips, games.after.legal))
    black_moved = np.asarray(games.black_moved)
    for game, tokens in enumerate(np.asarray(games.tokens)):
        board = {(r, c): -1 if r == c else 1 for r, c in product((half - 1, half), repeat=2)}
        colour = 1
        for move, token in enumerate(tokens[tokens != PAD]):
            cell = cells[Othello(side).token_squares[token - 1]]
            turned = flipped(board, *cell, colour)
            assert turned
            assert {cells[i] for i in np.flatnonzero(flips[game, move])} == turned
            assert black_moved[game, move] == (colour == 1)
            board |= dict.fromkeys([cell, *turned], colour)
            if any(flipped(board, *each, -colour) for each in cells):
                colour = -colour
            options = [bool(flipped(board, *each, colour)) for each in cells]
            assert legal[game, move].tolist() == options
        assert not any(options)
    assert (games.tokens == PAD).any()
    replayed = Othello(side).replay(games.tokens)
    assert jax.tree.all(jax.tree.map(jnp.array_equal, replayed, games))


def test_each_set_bit_is_chosen_equally_often():
    bits = [0, 5, 16, 31, 32, 47, 63]
    uniform = jax.random.uniform(jax.random.key(0), (20_000,)).at[:2].set([0, 1 - 2**-23])
    chosen = Bits.constant(sum(2**bit for bit in bits)).choose(uniform)
    values, counts = np.unique(chosen, return_counts=True)
    assert values.tolist() == bits
    assert chisquare(counts).pvalue > 1e-3
