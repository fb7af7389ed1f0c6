"""The measures of `state-tracking`, on automata and networks that are built by hand."""

import jax
import numpy as np
import pytest

from toys.models.minimal.bilinear import BilinearRNN
from toys.worlds.recurrent.automata import addition, states_after
from toys_experiments.recurrent.state_tracking import method
from toys_experiments.recurrent.state_tracking.spec import Settings

SYMBOLS = np.random.default_rng(0).integers(5, size=(20, 500))


def rotations(error):
    """One block of two, which turns by a fifth of a circle for each unit that is added."""
    network, turns = BilinearRNN(5, 2, 2, scale=1.0, key=jax.random.key(0)), np.arange(5) / 5
    cos, sin = np.cos(2 * np.pi * (turns + error)), np.sin(2 * np.pi * (turns + error))
    network.matrices[...] = np.float32([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)[:, None]
    network.start[...] = np.float32([1, 0])
    network.readout[...] = np.float32([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    return network


def test_exact_rotations_add_for_ever_and_inexact_ones_until_half_a_step_is_lost():
    assert method.hits(rotations(0), addition(5), SYMBOLS).all()
    right = np.asarray(method.hits(rotations(0.1 / 50.5), addition(5), SYMBOLS)).all(0)
    assert right[:100].tolist() == [True] * 50 + [False] * 50
    angles = np.angle(method.eigenvalues(rotations(0)) @ [1, 1j])
    np.testing.assert_allclose(abs(angles), 2 * np.pi / 5, atol=1e-5)


def test_recent_symbols_tell_the_state_only_of_an_automaton_that_forgets():
    forgetful = np.tile(np.arange(5), (5, 1))
    assert method.from_recent_symbols(forgetful, SYMBOLS, 10) == 1
    assert method.from_recent_symbols(addition(5), SYMBOLS, 10) == pytest.approx(1 / 5)


def test_parity_counts_ones_and_permutations_never_forget():
    s = Settings()
    states = states_after(method.automaton(s, "parity", 0), SYMBOLS % 2)
    assert np.array_equal(states, (SYMBOLS % 2).cumsum(1) % 2)
    table = method.automaton(s, "permutations", 0)
    assert method.from_recent_symbols(table, SYMBOLS, 499) == pytest.approx(1 / 5)
