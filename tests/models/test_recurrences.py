"""The small recurrent networks, against their equations in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from toys.models.minimal.diagonal import DiagonalRNN
from toys.models.next_token import RecurrentNetwork

KEY = jax.random.key(0)


def test_with_roots_of_unity_a_diagonal_rnn_computes_the_fourier_transform():
    inputs = np.random.default_rng(0).normal(size=(3, 8))
    network = DiagonalRNN(np.exp(-2j * np.pi * np.arange(8) / 8))
    expected = np.fft.fft(inputs[:, ::-1])
    for found in (network(inputs), inputs @ network.vandermonde(8).T):
        np.testing.assert_allclose(found, np.hstack([expected.real, expected.imag]), atol=1e-5)


@pytest.mark.parametrize(("cell", "greatest"), [("lstm", 30), ("coupled-lstm", 0)])
def test_with_its_gates_open_only_an_uncoupled_lstm_counts(cell, greatest):
    layer = RecurrentNetwork(2, 4, cell=cell, key=KEY).blocks[0]
    layer.bias[...] += 50
    cells = layer.states(jnp.zeros((1, 30, 4)))[0, -1, 4:]
    np.testing.assert_allclose(cells, greatest, atol=1e-3)
