import jax
import numpy as np
import optax
import pytest

from toys.analysis.dictionaries import targeted_sparsity
from toys.training.job import Context

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(200, 6)).astype(np.float32)


@pytest.mark.parametrize("tolerance", [0.0, 1.5])
def test_matching_pursuit_is_the_loop_over_one_example(tolerance):
    model = targeted_sparsity.MatchingPursuit(6, 9, rounds=10, tolerance=tolerance, key=KEY)
    atoms, wanted = np.asarray(model.atoms[...]), np.zeros((len(X), 9))
    for residual, code in zip(X, wanted, strict=True):
        while (scores := atoms @ residual).max() > 0:
            best = scores.argmax()
            seen, residual = code[best] > 0, residual - scores[best] * atoms[best]
            code[best] += scores[best]
            if seen or np.linalg.norm(residual) < tolerance:
                break
    code, unfinished = model.pursue(X)
    np.testing.assert_allclose(code, wanted, atol=1e-4)
    assert not unfinished.any()
    model.rounds = 1
    assert model.pursue(X)[1].any()


@pytest.mark.parametrize(
    "objective",
    [
        targeted_sparsity.steered_l1(12, active=2, penalty=0.1, ramp=50, gain=0.01),
        targeted_sparsity.steered_l1(12, active=2, penalty=0.1, ramp=50, gain=0.01, prefixes=3),
        targeted_sparsity.batch_top_k(active=2, at_first=4, steps=50),
    ],
)
def test_each_objective_reaches_its_sparsity_on_single_inputs(objective):
    job = targeted_sparsity.targeted_job(
        lambda x, key: targeted_sparsity.FreeNormAutoencoder(x, 12, key=key),
        objective,
        lambda context: jax.random.normal(context.key, X.shape),
        optax.adam(0.01),
    )

    def step(state, index):
        return job.step(state, Context(jax.random.fold_in(KEY, index), index, None, {}))

    model = job.model(jax.lax.scan(step, job.init(Context(KEY, 0, None, {})), np.arange(1500))[0])
    code = np.concatenate([model.encode(X[i : i + 1]) for i in range(len(X))])
    assert (code > 0).sum(1).mean() == pytest.approx(2, abs=0.3)
    assert np.square(model.decode(code) - X).mean() < 0.6
