import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.optimize import brentq

from toys.analysis.interventions.erasure import (
    inlp,
    leace,
    mean_difference,
    onto_fantope,
    projecting_out,
)
from toys.worlds.features.mixed_concept import mixed_concept


@given(st.integers(0, 1000))
def test_leace_is_the_papers_formula_and_changes_less_than_a_projection(seed):
    x, y = mixed_concept(np.random.default_rng(seed), 500, 8)
    root = sqrtm(np.cov(x.T))
    white = np.linalg.solve(root, np.cov(x.T, y)[:-1, -1:])
    matrix = root @ white @ np.linalg.pinv(white) @ np.linalg.inv(root)
    oblique, square = leace(x, y)(x), projecting_out(mean_difference(x, y), x)(x)
    np.testing.assert_allclose(oblique, x - (x - x.mean(0)) @ matrix.T, atol=1e-6)
    for erased in (oblique, square):
        np.testing.assert_allclose(erased[y].mean(0), erased[~y].mean(0), atol=1e-9)
    assert np.square(oblique - x).sum() < np.square(square - x).sum()


def test_inlp_fits_each_classifier_to_what_the_others_left():
    x, y = mixed_concept(np.random.default_rng(0), 500, 8)
    found = inlp(x, y, 3, lambda x, y: np.linalg.lstsq(x - x.mean(0), y, rcond=1e-9)[0])
    cosines = found.T @ found / np.outer(*[np.linalg.norm(found, axis=0)] * 2)
    np.testing.assert_allclose(cosines, np.eye(3), atol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 5), st.sampled_from([0.01, 1, 10]))
def test_the_fantope_projection_agrees_with_a_root_finder(seed, rank, scale):
    matrix = np.random.default_rng(seed).normal(0, scale, (6, 6))
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    shift = brentq(lambda g: np.clip(values - g, 0, 1).sum() - rank, -100, 100)
    wanted = vectors * np.clip(values - shift, 0, 1) @ vectors.T
    assert np.asarray(onto_fantope(matrix, rank)) == pytest.approx(wanted, abs=1e-4)
