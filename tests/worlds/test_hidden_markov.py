from itertools import product

import jax
import numpy as np
import pytest

from toys.errors import InputError
from toys.worlds.latent.hidden_markov import HiddenMarkov


def random_chain(seed, tokens=2, states=3):
    rows = np.random.default_rng(seed).dirichlet(np.full(tokens * states, 0.5), states)
    return HiddenMarkov(rows.reshape(states, tokens, states).swapaxes(0, 1))


@pytest.mark.parametrize("seed", range(3))
def test_beliefs_are_those_of_summing_over_every_path(seed):
    chain = random_chain(seed)
    start = np.linalg.matrix_power(chain.transitions.sum(0), 500)[0]
    tokens = np.random.default_rng(seed).integers(2, size=4)
    mass = np.zeros(3)
    for path in map(np.array, product(range(3), repeat=5)):
        mass[path[-1]] += start[path[0]] * chain.transitions[tokens, path[:-1], path[1:]].prod()
    np.testing.assert_allclose(chain.beliefs(tokens)[-1], mass / mass.sum(), atol=1e-5)


def test_beliefs_and_predictions_are_the_frequencies_of_what_is_sampled():
    drawn = jax.device_get(random_chain(0).sample(jax.random.key(0), 40_000, 3))
    for prefix in product(range(2), repeat=2):
        rows = (drawn["tokens"][:, :2] == prefix).all(1)
        states = np.bincount(drawn["states"][rows, 1], minlength=3) / rows.sum()
        tolerance = 2 / rows.sum() ** 0.5  # four standard errors at most
        np.testing.assert_allclose(drawn["beliefs"][rows, 1][0], states, atol=tolerance)
        following = drawn["tokens"][rows, 2].mean()
        assert drawn["next"][rows, 1][0, 1] == pytest.approx(following, abs=tolerance)


def test_a_chain_that_never_moves_starts_uniformly_and_follows_bayes_rule():
    chain = HiddenMarkov.from_states(np.eye(2), [[0.9, 0.1], [0.3, 0.7]])
    assert chain.beliefs(chain.encode("aa"))[-1, 0] == pytest.approx(0.81 / (0.81 + 0.09))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HiddenMarkov(np.eye(2)), "token, state, next state"),
        (lambda: HiddenMarkov(np.ones((2, 2, 2))), "sum to 1"),
        (lambda: HiddenMarkov([[[2, -1], [0, 1]]]), "negative"),
        (lambda: HiddenMarkov([np.eye(2)], start=[1]), "each of the 2 states"),
        (lambda: HiddenMarkov.from_states(np.eye(2), np.eye(3)), "shapes"),
    ],
)
def test_what_is_no_chain_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
