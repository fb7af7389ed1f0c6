from collections import defaultdict
from itertools import product

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from toys.worlds.latent.concepts import bits, random_world


def enumerated(world):
    """The joint of (context, token), from the definition, one digit at a time."""
    joint = defaultdict(float)
    for token, mask in product(range(2**world.concepts), repeat=2):
        digits = [(token >> i) % 2 if (mask >> i) % 2 else 2 for i in range(world.concepts)]
        context = int("".join(map(str, reversed(digits))), 3)
        joint[context, token] += float(world.token_probabilities[token]) * float(
            world.mask_probabilities[mask]
        )
    return {pair: p for pair, p in joint.items() if p}


@pytest.mark.parametrize("options", [{}, {"mask_pool": 4, "token_share": 0.5}])
def test_samples_follow_the_enumerated_joint(options):
    world = random_world(3, concepts=3, **options)
    joint = enumerated(world)
    drawn = np.stack(world.sample(jax.random.key(0), 50_000), 1)
    pairs, counts = np.unique(drawn, axis=0, return_counts=True)
    assert set(map(tuple, pairs)) == set(joint)
    expected = np.array([joint[tuple(pair)] for pair in pairs])
    assert chisquare(counts, expected / expected.sum() * counts.sum()).pvalue > 1e-3


@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from([None, 3]))
def test_the_bayes_predictor_reaches_the_floor(seed, concepts, pool):
    world = random_world(seed, concepts=concepts, mask_pool=pool, token_share=0.75)
    table = np.full((3**concepts, 2**concepts), 1e-300)
    for pair, p in enumerated(world).items():
        table[pair] = p
    entropy = -(table * np.log(table / table.sum(1, keepdims=True))).sum()
    assert world.loss_floor() == pytest.approx(entropy, abs=1e-5)
    assert world.expected_loss(lambda rows: np.log(table[rows])) == pytest.approx(entropy, abs=1e-5)
    assert np.array_equal(world.possible_contexts(), table.sum(1) > 1e-200)


def test_fair_independent_concepts_have_a_closed_form_floor():
    world = random_world(0, concepts=5, lowest_probability=0.5, mask_probability=0.2)
    assert world.loss_floor() == pytest.approx(5 * 0.2 * np.log(2), rel=1e-5)


@pytest.mark.parametrize(("edges", "independent"), [(0.0, True), (1.0, False)])
def test_only_edges_make_concepts_dependent(edges, independent):
    p = random_world(1, concepts=4, edge_probability=edges).token_probabilities
    marginals = p @ bits(4)
    assert np.allclose(p, np.where(bits(4), marginals, 1 - marginals).prod(1)) == independent
    assert ((marginals >= 0.3) & (marginals <= 0.7)).all()
