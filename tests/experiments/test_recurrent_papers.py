"""The measures of the small recurrent papers, on networks that are built by hand."""

import jax
import numpy as np
import pytest

from toys.models.minimal.diagonal import DiagonalRNN
from toys.models.next_token import RecurrentNetwork
from toys.worlds.recurrent.counting import Counting
from toys_experiments.recurrent.linear_memory.method import rebuild
from toys_experiments.recurrent.rnn_counting import method as counting
from toys_experiments.recurrent.rnn_counting.spec import Condition

INPUTS = np.random.default_rng(0).normal(size=(5, 16)).astype(np.float32)


def test_a_fourier_memory_is_perfectly_conditioned_and_gives_its_input_back():
    decoded, condition = rebuild(DiagonalRNN(np.exp(2j * np.pi * np.arange(16) / 16)), INPUTS, 1e-7)
    np.testing.assert_allclose(decoded, INPUTS, atol=1e-5)
    assert condition == pytest.approx(0, abs=1e-5)


def test_a_memory_of_one_sum_gives_only_the_mean_and_counts_as_singular():
    decoded, condition = rebuild(DiagonalRNN(np.ones(3) + 0j), INPUTS, 1e-7)
    np.testing.assert_allclose(decoded, INPUTS.mean(1, keepdims=True).repeat(16, 1), atol=1e-5)
    assert condition == pytest.approx(16)


def counter(per_b):
    """An LSTM whose unit 1 gains 1 for an a and loses `per_b` for a b, and ends at zero."""
    network = RecurrentNetwork(3, 3, cell="lstm", key=jax.random.key(0))
    network = jax.tree.map(np.zeros_like, network)
    layer, drive = network.blocks[0], np.zeros((3, 4, 3), np.float32)
    drive[:, [0, 1, 3]] = 30  # the input, forget and output gates stay open
    drive[:2, 2, 1] = 30, -np.arctanh(min(per_b, 1 - 1e-7))
    readout = np.zeros((3, 3), np.float32)
    readout[1, 1] = 1
    network.embed.set_value(np.eye(3, dtype=np.float32))
    layer.drive.weight.set_value(drive.reshape(3, -1))
    network.unembed.weight.set_value(readout)
    network.unembed.bias.set_value(np.float32([-9, 0, 0.1]))
    return jax.tree.map(jax.numpy.asarray, network)


@pytest.mark.parametrize(("per_b", "reach"), [(1.0, 40), (0.985, 6)])
def test_a_planted_counter_completes_strings_until_its_error_adds_up(per_b, reach):
    right = counting.completes(Counting(2), 40, counter(per_b), np.arange(1, 41))
    assert right.tolist() == [n <= reach for n in range(1, 41)]


def test_a_planted_counter_is_found_and_only_editing_it_asks_for_one_more_b():
    found = counting.find_counter(counter(1.0), Condition("", "lstm", 3, 2, 10))
    assert (found["unit"], found["counter"]) == (1, pytest.approx(1))
    planted = np.arange(3) == 1
    assert counting.one_more_b(10, counter(1.0), planted).all()
    assert not counting.one_more_b(10, counter(1.0), ~planted).any()
