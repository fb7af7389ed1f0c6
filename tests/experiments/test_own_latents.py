"""The learner of `own-latents` and its scores, on grammars whose answer is known."""

import numpy as np
import pytest

from toys.runs.loading.request import make_request
from toys.worlds.latent.hierarchies import Grammar
from toys_experiments.latent.own_latents import method
from toys_experiments.latent.own_latents.spec import multiples

S = make_request("own-latents", {"world.symbols": 4, "world.synonyms": (3, 4)}).settings
GRAMMAR = Grammar.draw(np.random.default_rng(0), symbols=4, synonyms=3, branching=3, depth=3)
TEST = GRAMMAR.sample(np.random.default_rng(1), 500)


def test_the_true_rules_score_one_under_any_names_for_the_last_level():
    learned = [np.zeros(4**3, np.uint8) for _ in range(2)]
    for labels, rules in zip(learned, GRAMMAR.rules[::-1], strict=False):
        labels[np.ravel_multi_index(rules.T, (4,) * 3)] = np.arange(4)
    assert method.agreement(S.world, [learned[0], 3 - learned[1]], TEST) == 1
    assert method.agreement(S.world, [learned[0], 0 * learned[1]], TEST) < 0.4


def test_a_large_sample_gives_the_tree_and_one_with_shuffled_contexts_does_not():
    random = np.random.default_rng(2)
    tokens = GRAMMAR.sample(random, 20_000)[-1]
    assert method.agreement(S.world, [*method.learn(S, tokens, "latents", 0)], TEST) == 1
    shuffled = np.hstack([random.permutation(each) for each in np.split(tokens, 9, 1)])
    assert method.agreement(S.world, [*method.learn(S, shuffled, "latents", 0)], TEST) < 0.6


def test_the_threshold_is_where_accuracy_last_passes_half_way():
    sizes, step = multiples(S), [0.25, 1, 0.25, 0.25, 1, 1, 1, 1, 1]
    assert method.threshold(S, step) == pytest.approx(np.sqrt(sizes[3] * sizes[4]))
    assert np.isnan(method.threshold(S, [0.25] * 9))
    assert np.isnan(method.threshold(S, [1] * 9))
