import numpy as np
from scipy.special import expit

from toys.analysis.logistic import fit_logistic


def test_planted_probabilities_are_recovered_from_faint_directions_and_a_large_offset():
    rng = np.random.default_rng(0)
    hidden, weight = rng.normal(size=(20_000, 4)), rng.normal(size=(4, 3))
    truth = expit(hidden @ weight + [1, 0, -1])
    x = np.column_stack([hidden * [10, 1, 0.1, 0.01], np.ones(20_000)]) + 30
    probe = fit_logistic(x.astype(np.float32), rng.random(truth.shape) < truth)
    assert np.abs(probe(x) - truth).mean() < 0.01
