from itertools import combinations, product

import jax.numpy as jnp
import numpy as np
import pytest

from toys.analysis.geometry.steering_vectors import steering
from toys.worlds.latent.concepts import bits


def unit_differences(table, trained, base, concept):
    lows = [row for row in range(len(table)) if row // base**concept % base == 0]
    pairs = [(low, low + base**concept) for low in lows]
    vectors = [table[b] - table[a] for a, b in pairs if trained[a] and trained[b]]
    return [vector / np.linalg.norm(vector) for vector in vectors]


@pytest.mark.parametrize(("base", "seed"), list(product([2, 3], range(3))))
def test_means_equal_a_loop_over_all_pairs(base, seed):
    generator = np.random.default_rng(seed)
    table = generator.normal(size=(base**4, 3))
    trained = generator.random(base**4) < 0.85
    vectors = [unit_differences(table, trained, base, concept) for concept in range(4)]
    expected = [
        [
            np.mean([a @ b for a, b in (combinations(u, 2) if u is v else product(u, v))])
            for v in vectors
        ]
        for u in vectors
    ]
    found = steering(jnp.asarray(table), trained, base).cosines()
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_an_additive_code_gives_the_cosines_of_its_directions():
    directions = np.array([[2.0, 0], [0, 1], [3, 3]])
    found = steering(jnp.asarray(bits(3) @ directions + 7), np.ones(8, bool), 2).cosines()
    half = 0.5**0.5
    np.testing.assert_allclose(found, [[1, 0, half], [0, 1, half], [half, half, 1]], atol=2e-3)


def test_a_concept_without_two_pairs_has_no_value():
    trained = np.array([True, True, True, False])
    assert np.isnan(steering(jnp.eye(4), trained, 2).within()).all()
