import jax
import numpy as np
import pytest

from toys.analysis.dictionaries.penalties import keep_largest, matched_correlation, nuclear_norm


@pytest.mark.parametrize("count", [1, 5, 20, 30])
def test_the_largest_are_those_of_a_sort(count):
    values = np.random.default_rng(count).normal(size=(6, 20)).clip(0).astype(np.float32)
    least = np.sort(values)[:, [-min(count, 20)]]
    np.testing.assert_array_equal(keep_largest(values, count), values * (values >= least))


def test_the_nuclear_norm_and_its_gradient_are_the_svds():
    matrix = np.random.default_rng(0).normal(size=(40, 8)).astype(np.float32)
    left, sizes, right = np.linalg.svd(matrix, full_matrices=False)
    value, gradient = jax.value_and_grad(nuclear_norm)(matrix)
    assert value == pytest.approx(sizes.sum(), rel=1e-4)
    np.testing.assert_allclose(gradient, left @ right, atol=1e-4)


def test_each_concept_needs_a_latent_of_its_own():
    concepts, even = np.random.default_rng(0).normal(size=(500, 2)), np.full(500, 1 / 500)
    latents = np.column_stack([np.ones(500), 3 * concepts[:, ::-1] + 1])
    assert matched_correlation(latents, concepts, even) == pytest.approx(1)
    assert matched_correlation(latents[:, :2], concepts[:, [1, 1]], even) == pytest.approx(0.5)
