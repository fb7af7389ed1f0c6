import numpy as np
import pytest
from scipy import stats

from toys.statistics import binomial_interval, skewed_difference, t_interval


@pytest.mark.parametrize("seeds", [2, 4, 6])
def test_t_intervals_agree_with_scipy(seeds):
    samples = np.random.default_rng(seeds).normal(size=(seeds, 3))
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    np.testing.assert_allclose(t_interval(samples)[1:], expected)


@pytest.mark.parametrize("ones", range(7))
def test_binomial_intervals_agree_with_scipy(ones):
    expected = stats.binomtest(ones, 6).proportion_ci(method="exact")
    np.testing.assert_allclose(binomial_interval(np.arange(6) < ones)[1:], expected, atol=1e-9)


def test_intervals_stay_in_bounds_and_need_two_seeds():
    assert t_interval([0.9, 1.0, 1.0], (0, 1)).high == 1
    assert np.isnan(t_interval([0.9]).low)


@pytest.mark.parametrize("seeds", [4, 6])
def test_intervals_cover_the_mean_of_normal_data(seeds):
    _, low, high = t_interval(np.random.default_rng(0).normal(3, 2, (seeds, 20_000)))
    assert 0.94 < np.mean((low < 3) & (high > 3)) < 0.96


@pytest.mark.parametrize("shared", [-2, 0, 5])
def test_an_unbounded_difference_gets_the_paired_t_interval(shared):
    x, noise = np.random.default_rng(0).normal(size=(2, 6))
    y, unbounded = shared * x + noise, (-np.inf, np.inf)
    expected = stats.ttest_rel(x, y).confidence_interval()
    np.testing.assert_allclose(skewed_difference(x, y, unbounded, unbounded)[1:], expected)
