import numpy as np
import pytest
from scipy.spatial import procrustes

from toys.analysis.geometry import grids

PLACES = np.transpose(np.divmod(np.arange(64), 8))
SQUARED = np.square(PLACES[:, None] - PLACES).sum(-1)
# Embeddings whose cosines are a Gaussian of the distance on the board.
SMOOTH = np.linalg.cholesky(np.exp(-SQUARED / 8) + 1e-9 * np.eye(64))


def test_a_planted_geometry_is_found():
    means, explained = grids.gap_fit(SMOOTH * np.arange(1, 65)[:, None])
    assert explained == pytest.approx(1)
    np.testing.assert_allclose(means.ravel()[1:], np.exp(-SQUARED[0, 1:] / 8), atol=1e-6)
    assert grids.neighbour_fraction(SMOOTH) == 1
    assert procrustes(PLACES, grids.unfold(SMOOTH, np.arange(64)))[2] < 0.05


def test_random_embeddings_score_at_chance():
    draws = np.random.default_rng(0).normal(size=(30, 64, 52))
    degrees = ((SQUARED > 0) & (SQUARED <= 2)).sum(1)
    chance = np.square(degrees).sum() / 63 / degrees.sum()
    assert np.mean([grids.neighbour_fraction(x) for x in draws]) == pytest.approx(chance, abs=0.015)
    assert np.mean([grids.gap_fit(x)[1] for x in draws]) == pytest.approx(62 / 2015, abs=0.005)
