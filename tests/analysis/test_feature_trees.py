import numpy as np
import pytest

from toys.analysis.dictionaries.feature_selection import select_latents


def planted(seed):
    """Latent 0 is class 0. Class 1 is latents 1 and 2 together; 2 and 3 have one each."""
    rng = np.random.default_rng(seed)
    labels, code = rng.integers(4, size=2000), rng.exponential(size=(2000, 40))
    code[:, :3] = np.array([[1, 0, 0], [0, 1, 1], [0, 1, 0], [0, 0, 1]])[labels] * (1 + code[:, :3])
    return code, labels


def test_trees_find_a_planted_latent_and_a_planted_pair():
    deep, stump = (select_latents(planted(0), planted(1), 5, depth) for depth in (3, 1))
    assert [np.flatnonzero(row).tolist() for row in deep.latents[[0, 1, 4]]] == [[0], [1, 2], []]
    assert deep.f1[:2].tolist() == [1, 1]
    assert np.isnan(deep.f1[4])
    assert stump.f1[0] == 1
    assert stump.f1[1] < 0.7


def test_the_score_is_of_held_out_examples():
    code, labels = planted(1)
    found = select_latents(planted(0), (code, np.roll(labels, 1)), 4, 3)
    assert found.f1[0] == pytest.approx(0.25, abs=0.05)
