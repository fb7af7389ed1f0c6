import ml_dtypes
import numpy as np
import pytest
from sklearn.metrics import r2_score

import toys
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


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("size", [1, 30])
def test_targets_in_16_bits_are_scored_in_64(dtype, size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 8))
    y = (size * (x[:, :3] + rng.normal(size=(8000, 3)))).astype(dtype)
    probe = fit_probe(x, y)
    theirs = r2_score(y.astype(float), probe(x), multioutput="variance_weighted")
    assert probe.score(x, y) == pytest.approx(theirs) == pytest.approx(0.5, abs=0.02)


@pytest.mark.filterwarnings("ignore:A probe did not converge")
@pytest.mark.parametrize("where", [np.s_[:, 0, 5], np.s_[..., 5], np.s_[:, 0, 2:]])
def test_a_huge_unit_or_token_does_not_hide_the_others(where):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 20, 16))
    total = x[..., 0] + x[..., 1]
    x[where] += 3000 * rng.normal(1, 0.5, x[where].shape)
    for targets in (total, np.digitize(total, [-1, 0, 1])):
        assert fit_probe(x[:40], targets[:40]).score(x[40:], targets[40:]) > 0.93


def test_a_fit_that_stops_short_is_kept_in_the_runs_results(line, rewrite):
    fit = """
    from toys.analysis.probes.logistic import fit_whitened_logistic

    x = np.random.default_rng(0).normal(size=(500, 8))
    fit_whitened_logistic(x[:, :4], x[:, 4:] > 0, hidden=(32,))
    line = trained"""
    rewrite(line, "\n    line = trained", fit)
    results = toys.run(line, seeds=2, workers=0, progress=False)
    assert len(results.warnings) == 1
    assert "Warning: A probe did not converge" in str(toys.load(results.folder))
