import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from toys.worlds.features.sparse_features import (
    MEAN_ACTIVE,
    PARENTS,
    feature_tree,
    independent,
    two_circles,
)

KEY = jax.random.key(0)


def test_a_feature_is_on_with_its_density_and_then_uniform():
    x = np.asarray(independent(KEY, (2, 100_000), 0.1))
    assert (x > 0).mean() == pytest.approx(0.1, abs=0.003)
    assert stats.kstest(x[x > 0], "uniform").pvalue > 0.01
    assert (x > 0).all(0).mean() == pytest.approx(0.01, abs=0.001)


def test_each_point_is_on_the_unit_circle_that_it_names():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 4)))[0].T
    points, circles = two_circles(KEY, 4000, axes)
    radii = np.linalg.norm((points @ axes.T).reshape(-1, 2, 2), axis=2)
    np.testing.assert_allclose(radii, np.eye(2)[circles], atol=1e-5)
    np.testing.assert_allclose(np.cov((points @ axes.T).T), np.eye(4) / 4, atol=0.02)


def test_the_tree_has_the_papers_chances_and_magnitudes():
    tree = feature_tree(np.random.default_rng(0), 0.3, (1.0, 0.2), (0.5, 0.01))
    x, features = map(np.asarray, tree.sample(KEY, 100_000))
    on, children = features != 0, PARENTS >= 0
    np.testing.assert_allclose(on.mean(0), [0.2, 0.04, 0.04, 0.04] * 3 + [0.05] * 8, atol=0.004)
    assert (on[:, ~children].sum(1) == 1).all()
    assert (on[:, children] <= on[:, PARENTS[children]]).all()
    assert (on.sum(1).mean(), MEAN_ACTIVE) == pytest.approx((1.36, 1.36), abs=0.01)
    for level, wanted in ((~children, (1, 0.2)), (children, (0.5, 0.01))):
        sizes = features[on & level]
        assert (sizes.mean(), sizes.std()) == pytest.approx(wanted, rel=0.02)
    np.testing.assert_allclose(x, features @ tree.directions, atol=1e-5)


@given(st.floats(0, 0.99), st.integers(0, 100))
def test_only_siblings_are_correlated(cosine, seed):
    directions = feature_tree(np.random.default_rng(seed), cosine, (1, 0), (1, 0)).directions
    gram = directions @ directions.T
    assert gram[[0, 0, 1, 9], [4, 19, 3, 10]] == pytest.approx(cosine, abs=1e-5)
    assert gram[[0, 1, 1], [1, 5, 19]] == pytest.approx(0, abs=1e-5)
    assert gram.diagonal() == pytest.approx(1, abs=1e-5)
