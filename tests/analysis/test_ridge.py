import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from toys.analysis.probes.ridge import fit_ridge, reduced_rank


@given(st.integers(1, 20), st.floats(1e-4, 1))
def test_any_batches_give_scikit_learns_fit(pieces, penalty):
    rng = np.random.default_rng(pieces)
    x, y = rng.normal(3, 2, (2, 60, 5)), rng.normal(size=(60, 4))
    batches = zip(np.array_split(x, pieces, 1), np.array_split(y, pieces), strict=True)
    for site, found in zip(x, fit_ridge(batches, penalty)(x), strict=True):
        theirs = Ridge(alpha=60 * penalty * site.var(0).mean()).fit(site, y)
        np.testing.assert_allclose(found, theirs.predict(site), atol=1e-9)


def test_a_direction_of_low_variance_is_kept():
    x = np.random.default_rng(0).normal(size=(50_000, 3)).astype(np.float32) * [1, 1, 0.005]
    y = x[:, 2:] / 0.005
    assert np.square(fit_ridge([(x, y)])(x) - y).mean() < 0.001


def test_ten_times_the_data_needs_no_more_memory():
    def peak(count):
        rng = np.random.default_rng(0)
        tracemalloc.start()
        fit_ridge((rng.normal(size=(2000, 32)), rng.normal(size=(2000, 8))) for _ in range(count))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(40) < 1.2 * peak(4)


def test_no_map_of_the_same_rank_beats_reduced_rank_regression():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 6)) * np.arange(1, 7), random.normal(size=(50, 4))
    first = random.normal(size=(6, 2))
    for _ in range(2000):  # alternating least squares
        second = np.linalg.lstsq(x @ first, y)[0]
        first = np.linalg.pinv(x) @ y @ np.linalg.pinv(second)
    np.testing.assert_allclose(np.matmul(*reduced_rank(x, y, 2)), first @ second, atol=1e-6)
