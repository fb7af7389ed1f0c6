import jax.numpy as jnp
import numpy as np
import pytest

from toys.analysis.geometry.dynamics import lyapunov, spectral_distance, state_space_divergence


def test_the_divergence_is_log_two_if_half_the_mass_is_missing_or_outside():
    truth = np.random.default_rng(0).uniform(size=(20_000, 2))
    assert state_space_divergence(truth, truth[::-1], 4) == pytest.approx(0, abs=1e-9)
    for lost in (truth + 5, truth * np.nan):
        found = state_space_divergence(truth, np.vstack([truth, lost]), 4)
        assert found == pytest.approx(np.log(2), abs=1e-6)


def test_the_spectral_distance_ignores_phase_and_counts_shared_power():
    turns = 2 * np.pi * np.arange(4000)[:, None] / 4000
    low, high = np.sin(300 * turns), np.sin(900 * turns)
    assert spectral_distance(low, 3 * np.cos(300 * turns)) == pytest.approx(0, abs=1e-4)
    assert spectral_distance(low, low + high) == pytest.approx((1 - 0.5**0.5) ** 0.5, abs=1e-4)
    assert spectral_distance(low, 0 * low) == spectral_distance(low, low + np.inf) == 1


def test_the_henon_map_has_its_known_lyapunov_exponent():
    def step(p):
        return jnp.array([1 - 1.4 * p[0] ** 2 + p[1], 0.3 * p[0]])

    assert lyapunov(step, jnp.zeros(2), 20_000) == pytest.approx(0.419, abs=0.01)


def test_a_run_that_spirals_in_at_the_right_frequency_has_settled_all_the_same():
    time = np.arange(4000)[:, None]
    wave = np.sin(time / 10)
    assert spectral_distance(wave, wave * np.exp(-time / 100)) == 1
