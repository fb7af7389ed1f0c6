from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from toys.worlds.latent.coded_latents import HiddenBit, NoisyBits, random_code
from toys.worlds.latent.concepts import bayesian_network, bits


def drawn(seed, size):
    random = np.random.default_rng(seed)
    return bayesian_network(random, 3, None, 0.2), random_code(random, 3, size)


@given(st.integers(0, 1000), st.integers(2, 8))
def test_the_ceilings_and_the_floor_are_those_of_enumeration(seed, size):
    prior, code = drawn(seed, size)
    assert (code.sum(0) == 4).all()
    posteriors = defaultdict(lambda: np.zeros(8))
    for state, hidden in product(range(8), range(size)):
        posteriors[hidden, *np.delete(code[state], hidden)][state] += prior[state] / size
    expected = dict.fromkeys(("bits", "states", "loss"), 0.0)
    for (hidden, *_), mass in posteriors.items():
        expected["states"] += mass.max()
        expected["bits"] += np.maximum(mass @ bits(3), mass @ (1 - bits(3))).mean()
        for state in np.flatnonzero(mass):
            alike = mass[code[:, hidden] == code[state, hidden]].sum()
            expected["loss"] -= mass[state] * np.log(alike / mass.sum())
    assert HiddenBit(prior, code).limits() == pytest.approx(expected)


@given(st.integers(0, 1000), st.floats(0.01, 0.49))
def test_the_posterior_is_bayes_rule_and_the_papers_identity_is_exact(seed, noise):
    (prior, code), logits = drawn(seed, 4), 3 * np.random.default_rng(seed).normal(size=(8, 5))
    world = NoisyBits(prior, code, noise, logits)
    joint = prior * [
        [np.where(x == word, 1 - noise, noise).prod() for word in code] for x in bits(4)
    ]
    posterior, table = joint / joint.sum(1, keepdims=True), world.table()
    np.testing.assert_allclose(np.exp(world.log_posterior()), posterior)
    np.testing.assert_allclose(table.probabilities, joint.sum(1))
    np.testing.assert_allclose(
        np.subtract(*world.identity()), np.log(posterior @ softmax(logits, 1))
    )
