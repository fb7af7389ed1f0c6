import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toys.analysis.geometry.spectra import overlap, principal, spectral_embedding
from toys.worlds.latent.cooccurrence import Line, Ring, association, count_pairs, seasonal_pairs


def centred_spectrum(kernel):
    centre = np.eye(len(kernel)) - 1 / len(kernel)
    values, vectors = np.linalg.eigh(centre @ kernel @ centre)
    return values[::-1], vectors[:, ::-1]


@given(st.integers(8, 40), st.floats(0.5, 10))
def test_a_rings_spectrum_is_that_of_summing_its_images(words, reach):
    gaps = np.subtract.outer(np.arange(words), np.arange(words))
    summed = sum(2 * np.exp(-abs(gaps + words * turn) / reach) for turn in range(-50, 51))
    ring, (values, vectors) = Ring(words, 2, reach), centred_spectrum(summed)
    np.testing.assert_allclose(ring.kernel(), summed)
    np.testing.assert_allclose(ring.spectrum(6)[0], values[:6])
    assert overlap(ring.spectrum(6)[1], vectors[:, :6]) == pytest.approx(1)


@pytest.mark.parametrize("line", [Line(321, 5.8, 125), Line(400, 1, 30)])
def test_a_lines_spectrum_is_the_numerical_one(line):
    (sizes, modes), (values, vectors) = line.spectrum(4), centred_spectrum(line.kernel())
    np.testing.assert_allclose(sizes, values[:4], atol=0.01)
    np.testing.assert_allclose(abs((modes * vectors[:, :4]).sum(0)), 1, atol=1e-5)


def test_evenly_spaced_helpers_give_a_perfect_circle_without_the_months_own_pairs():
    matrix = association(
        seasonal_pairs(2 * np.pi * np.r_[np.arange(12) / 12, np.arange(24) / 24], 2)
    )
    matrix[:12, :12] = 0
    months = principal(spectral_embedding(matrix, 6)[:12]).modes[:, :2]
    assert overlap(Ring(12, 1, 1).spectrum(2)[1], months) == pytest.approx(1)


def test_counts_approach_the_chances_and_independent_words_have_no_association():
    probabilities = seasonal_pairs(np.array([0, 1, 4]), np.array([2, 1, 0]))
    np.testing.assert_allclose(
        count_pairs(np.random.default_rng(0), probabilities, 10**7), probabilities, atol=1e-3
    )
    np.testing.assert_allclose(association(seasonal_pairs(np.arange(3), 0)), 0, atol=1e-12)
