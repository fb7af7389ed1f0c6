import jax
import numpy as np
import pytest

from toys.models.minimal.bottleneck import Bottleneck
from toys.models.minimal.quadratic import QuadraticNetwork
from toys.worlds.features.sparse_features import independent

KEY = jax.random.key(0)


@pytest.mark.parametrize("density", [0.1, 0.6])
def test_a_bottlenecks_two_solutions_cost_what_the_theory_says(density):
    model, x = Bottleneck(2, 1, scale=1, key=KEY), independent(KEY, (2, 400_000), density)
    for weight, bias, cost in (
        ([1, -1], [0, 0], density**2 / 3),
        ([1, 0], [0, density / 2], density / 3 - density**2 / 4),
    ):
        model.weight[...], model.bias[...] = np.float32([weight]), np.float32(bias)
        assert np.square(model(x) - x).mean(1).sum() == pytest.approx(cost, rel=0.04)


def test_a_quadratic_network_of_planted_sinusoids_adds():
    # Nine neurons for each frequency, whose phases cancel every term but cos(a + b - c).
    frequency, first, second = np.indices((3, 3, 3)).reshape(3, -1)
    angles = 2 * np.pi * np.arange(7)[:, None] * (1 + frequency) / 7
    u, v = 2 * np.pi * np.array([first, second]) / 3
    network = QuadraticNetwork(7, 27, key=KEY)
    for table, phase in ((network.first, u), (network.second, v), (network.readout, u + v)):
        table[...] = np.float32(np.cos(angles + phase))
    pairs = np.array([*np.ndindex(7, 7)])
    assert (network(pairs).argmax(1) == pairs.sum(1) % 7).all()
