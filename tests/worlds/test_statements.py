from itertools import product

import jax
import numpy as np
import pytest
from scipy.stats import entropy

from toys.worlds.latent.statements import Statements


@pytest.mark.parametrize(
    "world", [Statements(3, 0.8), Statements(4, 0.3, False), Statements(2, 1.0)]
)
def test_samples_the_best_guess_and_the_floor_agree_with_enumeration(world):
    n, rho, joint = world.facts, world.truthful, np.zeros((world.facts,) * 4)
    given = {True: np.eye(n) / n, False: np.full((n, n), n**-2.0)}
    for first, second in product(given, repeat=2):
        probabilities = [rho if true else 1 - rho for true in (first, second)]
        chance = probabilities[0] * ((first == second) if world.shared else probabilities[1])
        joint += chance * np.multiply.outer(given[first], given[second])
    assert world.loss_floor() == pytest.approx((entropy(joint.ravel()) - np.log(n)) / 3)
    for attribute in np.flatnonzero(joint[0, :2].sum((1, 2))):
        last = joint[0, attribute, 1]
        assert world.second_match(attribute == 0) == pytest.approx(last[1] / last.sum())
    tokens, _ = world.sample(jax.random.key(0), 100_000)
    counts = np.zeros_like(joint)
    np.add.at(counts, tuple(np.asarray(tokens).T - [[0], [n], [0], [n]]), 1e-5)
    np.testing.assert_allclose(counts, joint, atol=0.005)
