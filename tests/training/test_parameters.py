"""`fit` on modules that hold more than parameters, against Flax's own training loop."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from toys.training.checkpoints import Store
from toys.training.fingerprint import named_leaves, to_host
from toys.training.job import Context, fit, pass_keys
from toys.training.loop import Member, train
from toys.training.microbatches import in_microbatches
from toys.training.program import Inputs, Program

KEY = jax.random.key(0)


class Stock(nnx.Module):
    def __init__(self, key):
        rngs = nnx.Rngs(key)
        self.rnn = nnx.RNN(nnx.GRUCell(3, 4, rngs=rngs), rngs=rngs)
        self.norm, self.drop = (
            nnx.BatchNorm(4, momentum=0.5, rngs=rngs),
            nnx.Dropout(0.5, rngs=rngs),
        )

    def __call__(self, x):
        return self.drop(self.norm(self.rnn(x)))


def loss(model, context):
    x = jax.random.normal(context.key, (8, 2, 3))
    return jnp.mean((model(x) - x[..., :1]) ** 2)


def context(step):
    return Context(jax.random.fold_in(KEY, step), step, None, {})


def arrays(model):
    return {name: to_host(leaf) for name, leaf in named_leaves(model).items()}


@pytest.mark.parametrize("passes", [1, 2])
def test_a_stock_rnn_with_dropout_and_batch_norm_trains_as_it_does_in_flax(passes):
    ignored = passes > 1 and jax.default_backend() == "cpu"  # which never trains in bfloat16
    job = fit(lambda _: Stock(KEY), loss, optax.sgd(0.1), passes=passes, bfloat16=ignored)
    state, step = job.init(context(0)), jax.jit(job.step)
    theirs, gradient = Stock(KEY), nnx.jit(nnx.grad(loss))
    optimizer = nnx.Optimizer(theirs, optax.sgd(0.1), wrt=nnx.Param)
    for index in range(2):
        state, _ = step(state, context(index))
        keys = pass_keys(context(index).key, passes)
        parts = [gradient(theirs, context(index)._replace(key=key)) for key in keys]
        optimizer.update(theirs, jax.tree.map(lambda *each: sum(each) / passes, *parts))
    ours = job.model(state)
    assert ours.drop.rngs.count[...] == 2 * passes
    assert np.abs(ours.norm.mean[...]).max() > 0
    for name, value in arrays(theirs).items():
        np.testing.assert_allclose(arrays(ours)[name], value, atol=1e-5, err_msg=name)


def test_such_a_model_goes_through_the_loop_and_a_checkpoint(tmp_path):
    job = fit(lambda c: Stock(c.key), loss, optax.adamw(0.1, weight_decay=1.0), steps=3)
    inputs = Inputs(np.uint32(0), None, {})
    program, store = Program(job, jax.eval_shape(lambda x: x, inputs)), Store(tmp_path, "stock")
    train(program, [Member(inputs, store)])
    model = job.model(store.load(program).state)
    assert model.drop.rngs.count[...] == 3
    model.eval()
    np.testing.assert_array_equal(*(model(jnp.ones((2, 2, 3))) for _ in range(2)))


def test_a_model_with_state_takes_its_batch_whole_and_updates_that_state():
    x, whole, parted = jax.random.normal(KEY, (4, 2, 3)), Stock(KEY), Stock(KEY)
    assert in_microbatches(lambda model, x: model(x).sum(), 2)(parted, x) == whole(x).sum()
    assert parted.drop.rngs.count[...] == 1


def test_a_plain_variable_is_trained_and_a_cache_is_not():
    model = nnx.List([nnx.Variable(jnp.ones(())), nnx.Cache(jnp.ones(()))])
    job = fit(lambda _: model, lambda model, _: model[0][...] * model[1][...], optax.sgd(0.25))
    state, _ = job.step(job.init(context(0)), context(0))
    assert jax.tree.leaves(job.model(state)) == [0.75, 1]
