import numpy as np
import pytest
from scipy.linalg import block_diag

from toys.worlds.latent.linear_systems import random_system, windows

SYSTEM = random_system(0, (4, 2, 3), 1.0, (0.05, 0.1))


def filter_weights(lags):
    """From a window's past to the estimate, leaving out what came before the window."""
    decay = [np.linalg.matrix_power(SYSTEM.a - SYSTEM.gain @ SYSTEM.c, i) for i in range(lags)]
    return np.hstack([power @ source for source in (SYSTEM.gain, SYSTEM.b) for power in decay])


def test_the_default_seed_gives_the_authors_system():
    eigenvalues = np.sort_complex(np.linalg.eigvals(SYSTEM.a))
    np.testing.assert_allclose(
        eigenvalues, [-0.3744, -0.3024 - 0.9532j, -0.3024 + 0.9532j, 0.4934], atol=1e-4
    )
    assert np.trace(SYSTEM.surprise) == pytest.approx(0.5161, abs=1e-4)
    sizes = np.linalg.svd(SYSTEM.observability(5) @ filter_weights(10), compute_uv=False)
    np.testing.assert_allclose(sizes[:4], [2.582, 1.588, 0.445, 0.135], atol=1e-3)


def test_the_estimate_is_the_mean_of_the_joint_gaussian_given_the_past():
    random, steps = np.random.default_rng(0), 6
    path = SYSTEM.run(random, SYSTEM.random_inputs(random, steps))
    # Each state as a linear function of the first state and of each step's push.
    powers = [np.linalg.matrix_power(SYSTEM.a, i) for i in range(steps)]
    spread = np.block([[powers[t - s] * (s <= t) for s in range(steps)] for t in range(steps)])
    mean = spread @ np.r_[np.zeros(4), (path.inputs[:-1] @ SYSTEM.b.T).ravel()]
    covariance = spread @ block_diag(SYSTEM.uncertainty, 0.05 * np.eye(4 * steps - 4)) @ spread.T
    seen = np.kron(np.eye(steps)[:-1], SYSTEM.c)
    noise = seen @ covariance @ seen.T + 0.1 * np.eye(len(seen))
    surprise = np.linalg.solve(noise, path.outputs[:-1].ravel() - seen @ mean)
    np.testing.assert_allclose(path.estimates[-1], (mean + covariance @ seen.T @ surprise)[-4:])


def test_windows_give_the_estimate_and_reach_the_loss_floor():
    random = np.random.default_rng(0)
    past, future, estimates = windows(
        SYSTEM.run(random, SYSTEM.random_inputs(random, 20_000)), 40, 2
    )
    np.testing.assert_allclose(past @ filter_weights(40).T, estimates, atol=1e-6)
    loss = np.square(estimates @ SYSTEM.c.T - future[:, :3]).sum(1).mean()
    assert loss == pytest.approx(np.trace(SYSTEM.surprise), rel=0.02)
    np.testing.assert_array_equal(future[:-1, 3:], future[1:, :3])
