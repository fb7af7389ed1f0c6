"""The small recurrent networks, against their equations in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import block_diag

from toys.models.minimal.almost_linear import AlmostLinearRNN
from toys.models.minimal.bilinear import BilinearRNN
from toys.models.minimal.diagonal import DiagonalRNN
from toys.models.next_token import RecurrentNetwork
from toys.models.sites import observe

KEY = jax.random.key(0)


def test_with_roots_of_unity_a_diagonal_rnn_computes_the_fourier_transform():
    inputs = np.random.default_rng(0).normal(size=(3, 8))
    network = DiagonalRNN(np.exp(-2j * np.pi * np.arange(8) / 8))
    expected = np.fft.fft(inputs[:, ::-1])
    for found in (network(inputs), inputs @ network.vandermonde(8).T):
        np.testing.assert_allclose(found, np.hstack([expected.real, expected.imag]), atol=1e-5)


@pytest.mark.parametrize("block", [1, 2, 12, 24])
def test_a_bilinear_rnns_state_is_the_product_of_its_tokens_matrices(block):
    network, tokens = BilinearRNN(3, 24, block, scale=1.0, key=KEY), [2, 0, 0, 1]
    state = np.asarray(network.start[...], float)
    for token in tokens:
        state = block_diag(*network.matrices[token]) @ state
    found = observe(network, tokens, read="states")[1]["states"][0, -1]
    np.testing.assert_allclose(found, state / np.linalg.norm(state), atol=1e-5)


@pytest.mark.parametrize("rectified", [0, 2])
def test_an_almost_linear_rnn_is_shown_the_truth_only_at_its_interval(rectified):
    network = AlmostLinearRNN(3, 6, rectified, key=KEY)
    network.weight[...] *= 30
    observations, expected = np.random.default_rng(0).normal(size=(7, 3)), []
    state = np.append(observations[0], observations[0] @ network.lift[...])
    for time, observation in enumerate(observations):
        state[:3] = state[:3] if time % 3 else observation
        bent = np.append(state[: 6 - rectified], np.maximum(state[6 - rectified :], 0))
        state = np.array(network.diagonal[...] * state + bent @ network.weight[...])
        expected.append(state[:3].copy())
    np.testing.assert_allclose(network(observations[None], 3)[0], expected, atol=1e-4)
    np.testing.assert_allclose(network.run(observations[0], 3)[:, :3], expected[:3], atol=1e-4)
    noise = np.asarray(jax.random.normal(jax.random.split(KEY, 3)[0], (6, 6)))
    positive = noise.T @ noise / 6 + np.eye(6)
    wanted = np.diag(positive) / np.linalg.eigvalsh(positive)[-1]
    np.testing.assert_allclose(network.diagonal[...], wanted, rtol=1e-3)


@pytest.mark.parametrize(("cell", "greatest"), [("lstm", 30), ("coupled-lstm", 0)])
def test_with_its_gates_open_only_an_uncoupled_lstm_counts(cell, greatest):
    layer = RecurrentNetwork(2, 4, cell=cell, key=KEY).blocks[0]
    layer.bias[...] += 50
    cells = layer.states(jnp.zeros((1, 30, 4)))[0, -1, 4:]
    np.testing.assert_allclose(cells, greatest, atol=1e-3)
