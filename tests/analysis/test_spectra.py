import numpy as np
import pytest
from scipy.linalg import sqrtm, subspace_angles

from toys.analysis.geometry.spectra import (
    canonical_correlations,
    overlap,
    principal,
    spectral_embedding,
)


def test_a_full_embedding_of_an_indefinite_matrix_gives_its_absolute_value():
    matrix = (x := np.random.default_rng(0).normal(size=(6, 6))) + x.T
    embedding = spectral_embedding(matrix)
    np.testing.assert_allclose(embedding @ embedding.T, sqrtm(matrix @ matrix), atol=1e-9)


def test_correlations_and_overlap_are_scipys_angles():
    x, y = np.random.default_rng(0).normal(size=(2, 30, 3))
    cosines = np.cos(subspace_angles(x - x.mean(0), y - y.mean(0)))[::-1]
    np.testing.assert_allclose(canonical_correlations(x, y), cosines)
    assert overlap(principal(x).modes, principal(y).modes) == pytest.approx(np.mean(cosines**2))
    np.testing.assert_allclose(canonical_correlations(y[:, [0, 0]], y), [1, 0, 0], atol=1e-9)
