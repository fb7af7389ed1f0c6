import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.linear_model import LogisticRegression

from toys.analysis.probes.softmax import (
    Examples,
    LowRankProbe,
    Probe,
    TensorProbe,
    at_site,
    per_site,
    probe_job,
)
from toys.training.job import Context

KEY = jax.random.key(0)
RNG = partial(np.random.default_rng, 0)


def fitted(make, x, labels, mask=None, steps=800):
    batch = Examples(x[None], labels, np.ones(len(x), bool) if mask is None else mask)
    optimizer = optax.adam(optax.cosine_decay_schedule(0.05, steps))
    job = probe_job(lambda c: {"p": per_site(make, 1, c.key)}, lambda c: {"p": batch}, optimizer)
    context = Context(KEY, 0, None, {})
    state, _ = jax.lax.scan(lambda s, _: job.step(s, context), job.init(context), length=steps)
    return at_site(job.model(state)["p"], 0)


def test_the_logistic_probe_is_scikit_learns_at_any_scale_and_skips_masked_rows():
    rng = RNG()
    x = rng.normal(size=(600, 4))
    labels = (x @ rng.normal(size=(4, 3)) + rng.gumbel(size=(600, 3))).argmax(1)
    mask = np.arange(600) < 500
    make = partial(Probe, 4, classes=3, outputs=1)
    probe = fitted(make, 1e-3 * x, np.where(mask, labels, 0)[:, None], mask)
    theirs = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-8).fit(x[mask], labels[mask])
    ours = jax.nn.softmax(probe(x / np.sqrt(np.square(x[mask]).mean()))[..., 0])
    np.testing.assert_allclose(ours, theirs.predict_proba(x), atol=2e-3)


def test_only_the_mlp_reads_a_parity():
    x = RNG().normal(size=(400, 2))
    labels = (x.prod(1, keepdims=True) > 0).astype(int)
    linear, mlp = (
        (fitted(partial(Probe, *sizes, classes=2, outputs=1), x, labels)(x).argmax(1) == labels)
        for sizes in ((2,), (2, 16))
    )
    assert linear.mean() < 0.65
    assert mlp.mean() > 0.97


def test_a_planted_tensor_product_needs_its_full_rank():
    rng = RNG()
    x = rng.normal(size=(500, 12))
    factors = rng.normal(size=(12, 3, 2)), rng.normal(size=(9, 3)), rng.normal(size=(3, 2))
    labels = np.einsum("nw,wrf,or,cf->nco", x, *factors).argmax(1)

    def accuracy(make):
        return (fitted(make, x, labels)(x).argmax(1) == labels).mean()

    assert accuracy(partial(TensorProbe, 12, (9, 3), classes=3, filler=2)) > 0.97
    assert accuracy(partial(LowRankProbe, 12, 6, classes=3, outputs=9)) > 0.97
    assert accuracy(partial(LowRankProbe, 12, 3, classes=3, outputs=9)) < 0.9


def test_a_trilinear_score_is_the_inner_product_with_row_column_and_filler():
    probe = TensorProbe(5, (3, 2), (3, 4), classes=3, filler=2, key=KEY)
    x, (rows, columns) = RNG().normal(size=(7, 5)), (table[...] for table in probe.tables)
    binding = probe.binding[...].reshape(5, 2, 4, 2)
    expected = np.einsum("nw,wuvf,iu,jv,cf->ncij", x, binding, rows, columns, probe.fillers[...])
    np.testing.assert_allclose(probe(x), expected.reshape(7, 3, 9), atol=1e-5)


def test_with_orthonormal_roles_rebinding_changes_one_filler_and_no_other():
    probe = TensorProbe(16, (4, 4), classes=3, filler=2, key=KEY)
    probe.tables[0][...] = jnp.asarray(np.linalg.qr(RNG().normal(size=(4, 4)))[0])
    moved = probe.unbind(probe.rebind(jnp.array([[0, 1, 2, 1]]), jnp.array([[0, 2, 2, 1]])))
    expected = np.outer([0, 1, 0, 0], probe.fillers[2] - probe.fillers[1])
    np.testing.assert_allclose(moved[0], expected, atol=1e-5)


STREAM = """
import jax, optax
from functools import partial
from toys.analysis.probes.softmax import *
from toys.training.job import Context

def examples(context):
    x = jax.random.uniform(context.key, (1, 4096, 128))
    return dict.fromkeys(("logistic", "mlp"), Examples(x, x[0, :, :2] > 0.5, x[0, :, 0] >= 0))

def init(context):
    make = partial(Probe, 128, classes=2, outputs=2)
    return {"logistic": per_site(make, 1, key), "mlp": per_site(partial(make, 16), 1, key)}

job, key = probe_job(init, examples, optax.adam(0.01)), jax.random.key(0)
state, step = job.init(Context(key, 0, None, {})), jax.jit(job.step)
for index in range(1, 101):  # 200 MB of activations in all
    context = Context(jax.random.key(index), 0, None, {})
    state, _ = jax.block_until_ready(step(state, context))
    if index in (10, 100):
        # Not getrusage, whose peak a child inherits from pytest.
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_ten_times_the_data_adds_under_a_fifth_to_the_peak_memory():
    printed = subprocess.check_output([sys.executable, "-c", STREAM], text=True)
    first, last = map(int, printed.split())
    assert last < 1.2 * first
