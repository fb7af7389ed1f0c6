"""Jobs that differ only in numbers, against the same jobs compiled alone."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from toys.errors import RunError
from toys.training.constants import constants_of, evaluate
from toys.training.job import fit
from toys.training.microbatches import in_microbatches
from toys.training.program import Inputs, Program
from toys.training.sharing import SharedProgram, constants, differing

X = np.linspace(-1, 2, 6, dtype=np.float32)


def scanned(c, x, reverse):
    def step(carry, row):
        return (carry[0] * c + row * x[0], carry[1] + 1), carry[0] - c

    return jax.lax.scan(step, (c, 0), x, reverse=reverse)


FUNCTIONS = {
    "literal": lambda c, x: x * c + 2.0,
    "output": lambda c, x: (x, c),
    "array": lambda c, x: x + c * np.arange(6),
    "jit": lambda c, x: jax.jit(lambda y: y / c + c * np.arange(6))(x * 3.0),
    "scan": lambda c, x: scanned(c, x, reverse=False),
    "reversed scan": lambda c, x: scanned(c, x, reverse=True),
    "cond": lambda c, x: jax.lax.cond(x[0] > 0, lambda: x * c, lambda: x - c),
    "platform": lambda c, x: jax.lax.platform_dependent(
        x, cpu=lambda y: y * c, default=lambda y: y - c
    ),
    "remat": lambda c, x: jax.grad(lambda y: jax.checkpoint(lambda z: jnp.sin(c * z))(y).sum())(x),
    "custom rule": lambda c, x: jax.nn.leaky_relu(x, c) + jax.nn.softplus(x * c),
    "half precision": lambda c, x: x.astype(jnp.bfloat16) * c,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_given_anothers_constants_computes_the_other(name):
    function = FUNCTIONS[name]
    ours, theirs = (jax.make_jaxpr(lambda x, c=c: function(c, x))(X) for c in (0.3, 0.7))
    pairs = zip(constants_of(ours), constants_of(theirs), strict=True)
    given = [None if np.array_equal(a, b) else b for a, b in pairs]
    found = jax.jit(lambda given, x: evaluate(ours, given, x))(given, X)
    for each, wanted in zip(found, jax.tree.leaves(function(0.7, jnp.asarray(X))), strict=True):
        np.testing.assert_allclose(np.float32(each), np.float32(wanted), rtol=1e-5, atol=1e-6)


def program(rate=0.1, noise=0.2, scale=0.5):
    def error(weights, x):
        return jnp.mean((x @ weights - noise * x[:, 0] - x.sum(1)) ** 2)

    job = fit(
        lambda context: scale * jax.random.normal(context.key, (3,)),
        lambda w, context: in_microbatches(error, 2)(w, jax.random.normal(context.key, (8, 3))),
        optax.adamw(optax.cosine_decay_schedule(rate, 300), weight_decay=0.1),
        steps=300,
        passes=2,
        bfloat16=True,
        record=lambda weights, context: {"size": noise * weights.sum()},
    )
    return Program(job, jax.eval_shape(lambda: Inputs(jnp.uint32(0), None, {})))


def outcome(compiled, inputs):
    state, metrics = compiled.chunk(compiled.start(inputs), inputs, np.int32(0))
    return jax.tree.leaves((state, metrics, compiled.record(state, inputs, np.int32(0))))


def test_one_program_trains_every_cell_as_its_own_would_alone_or_stacked():
    cells = [program(), program(0.2, 0.4, 1.0), program(0.05, 0.2, 2.0)]
    positions = differing([constants(each) for each in cells[:2]])
    shared = [SharedProgram(each, positions) for each in cells]
    assert len({each.digest for each in cells}) == 3
    assert len({each.digest for each in shared}) == 1

    plain = Inputs(np.uint32(4), None, {})
    inputs = [each.with_numbers(plain) for each in shared]
    stacked = outcome(shared[0].stacked, jax.tree.map(lambda *x: np.stack(x), *inputs))
    for index, cell in enumerate(cells):
        alone = outcome(shared[0].single, inputs[index])
        for wanted, one, every in zip(outcome(cell.single, plain), alone, stacked, strict=True):
            np.testing.assert_allclose(one, wanted, rtol=1e-4, atol=1e-6)
            np.testing.assert_allclose(every[index], wanted, rtol=1e-4, atol=1e-6)


def test_a_number_that_is_not_opened_keeps_programs_apart_and_right():
    positions = differing([constants(program(rate)) for rate in (0.1, 0.2)])
    usual, other = (SharedProgram(program(noise=noise), positions) for noise in (0.2, 0.9))
    assert usual.digest != other.digest
    plain = Inputs(np.uint32(0), None, {})
    found, wanted = (
        outcome(other.single, other.with_numbers(plain)),
        outcome(program(noise=0.9).single, plain),
    )
    np.testing.assert_allclose(found[0], wanted[0], rtol=1e-5)


def test_a_job_whose_numbers_change_between_tracings_is_refused():
    scales = iter(np.arange(1.0, 99))
    job = fit(lambda context: next(scales) * jnp.ones(2), lambda w, c: w.sum(), optax.sgd(0.1))
    shared = SharedProgram(Program(job, program().inputs), {"init": [0]})
    jax.clear_caches()
    with pytest.raises(RunError, match="other numbers each time"):
        _ = shared.digest
