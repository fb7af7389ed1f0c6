import numpy as np
import pytest
from sklearn.metrics import r2_score

from toys import InputError
from toys.analysis.linear_probes import fit_probe


def test_a_planted_map_is_recovered_and_scored_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(200, 5, 8)), rng.normal(size=(8, 3))
    y = x @ weight + 2 + 0.3 * rng.normal(size=(200, 5, 3))
    probe = fit_probe(x, y)
    np.testing.assert_allclose(probe.weight, weight, atol=0.05)
    theirs = r2_score(y.reshape(-1, 3), probe(x).reshape(-1, 3), multioutput="variance_weighted")
    assert probe.score(x, y) == pytest.approx(theirs)


def test_planted_classes_are_read_and_unrelated_ones_are_not():
    rng = np.random.default_rng(0)
    labels = rng.choice([-1, 4, 7], (800, 2))
    x = (labels[:, :1] == [-1, 4, 7]) + 0.1 * rng.normal(size=(800, 3))
    right = fit_probe(x[:400], labels[:400])(x[400:]) == labels[400:]
    assert right[:, 0].all()
    assert right[:, 1].mean() < 0.45


def test_misaligned_targets_are_refused():
    with pytest.raises(InputError, match=r"\(4, 4\)"):
        fit_probe(np.zeros((4, 5, 8)), np.zeros((4, 4)))
