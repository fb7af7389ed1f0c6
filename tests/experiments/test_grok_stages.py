"""The loss and the measures of `grok-stages`."""

import jax
import numpy as np
import pytest

from toys.models.minimal.quadratic import QuadraticNetwork
from toys_experiments.features.grok_stages import method


def test_only_training_pairs_have_residuals_and_those_are_centred():
    network, data = QuadraticNetwork(7, 4, key=jax.random.key(0)), method.table(7, 1.0, 0)
    found = np.asarray(method.residuals(network, data, 20))
    errors = network(data["pairs"][:14]) - np.eye(7)[data["pairs"][:14].sum(1) % 7]
    np.testing.assert_allclose(found[:14], errors @ (np.eye(7) - 1 / 7), atol=1e-6)
    assert not found[14:].any()


def test_the_threshold_is_where_test_accuracy_last_passes_a_half():
    counts = [10, 20, 30, 40]
    assert method.threshold(counts, [0.6, 0.1, 0.9, 1]) == pytest.approx(25)
    assert np.isnan(method.threshold(counts, [1, 1, 1, 1]))
    assert np.isnan(method.threshold(counts, [0, 0, 1, 0]))


def test_purity_is_the_share_of_power_at_each_units_own_frequency():
    network, turns = QuadraticNetwork(7, 2, key=jax.random.key(0)), 2 * np.pi * np.arange(7) / 7
    waves = np.column_stack([np.cos(turns) + 5, np.sin(3 * turns)])
    network.first[...] = waves
    assert method.purity(network) == pytest.approx(1)
    network.first[...] = waves + np.cos(2 * turns)[:, None] / 2
    assert method.purity(network) == pytest.approx(1 / (1 + 1 / 4))
