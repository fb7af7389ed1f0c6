import numpy as np
import pytest

from toys.worlds.recurrent.attractors import SYSTEMS, trajectory


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_trajectory_follows_its_equations(name):
    system, points = SYSTEMS[name], trajectory(name, 0, 500)
    velocities = np.array([system.velocity(*point) for point in points])
    simpson = (velocities[:-2] + 4 * velocities[1:-1] + velocities[2:]) * system.interval / 3
    np.testing.assert_allclose(points[2:] - points[:-2], simpson, atol=0.02)


def test_lorenzs_attractor_has_its_known_mean_height_and_two_wings():
    x, _, z = trajectory("lorenz", 0, 20_000).T
    assert z.mean() == pytest.approx(23.55, abs=0.3)
    assert np.mean(x > 0) == pytest.approx(0.5, abs=0.2)
