from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from toys.runs.transformer_settings import TransformerTrain
from toys.training.job import Context, fit
from toys.training.microbatches import in_microbatches
from toys.training.optimizers import for_transformer, orthogonalise

CONTEXT = Context(jax.random.key(0), 0, None, {})


@pytest.mark.parametrize(("shape", "scale"), [((16, 64), 2), ((64, 16), 1)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape, scale):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    found = orthogonalise(jnp.asarray(left * np.geomspace(1e-4, 5e-6, 16) @ right)) / scale
    inner = left.T @ found @ right.T
    np.testing.assert_allclose(inner, np.diag(inner.diagonal()), atol=1e-4)
    assert 0.65 < inner.diagonal().min() < inner.diagonal().max() < 1.25
    assert not orthogonalise(jnp.zeros(shape)).any()


def updates(gradient, **recipe):
    optimizer = for_transformer(TransformerTrain(steps=110, learning_rate=1.0, **recipe))
    ones = jax.tree.map(jnp.ones_like, gradient)
    step = partial(optimizer.update, gradient, params=ones)
    return jax.lax.scan(lambda s, _: step(s)[::-1], optimizer.init(ones), length=110)[1]


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("constant", [1, 1, 1]),
        ("cosine", [0.5, 0.146, 0.1]),
        ("trapezoid", [1, 0.5, 0.02]),
        ("linear", [0.5, 0.25, 0.01]),
    ],
)
def test_the_rate_warms_up_and_follows_its_schedule(schedule, rates):
    found = -updates({"bias": jnp.ones(())}, schedule=schedule, warmup=1 / 11)["bias"]
    np.testing.assert_allclose(
        found[np.array([0, 4, 10, 60, 85, 109])], [0.1, 0.5, 1, *rates], 5e-3
    )


def test_decay_takes_linear_weights_and_muon_those_of_blocks():
    matrix = jnp.array([[3.0, 1.0], [1.0, -2.0]])
    layer = {"weight": matrix, "bias": matrix[0]}
    found = updates(
        {"blocks": [layer], "unembed": layer, "embed": matrix}, muon_rate=2.0, weight_decay=0.1
    )
    first, close = (
        jax.tree.map(lambda x: -x[0], found),
        partial(np.testing.assert_allclose, atol=1e-4),
    )
    close(first["embed"], jnp.sign(matrix))
    close(first["blocks"][0]["bias"], [1, 1])
    close(first["unembed"]["weight"], jnp.sign(matrix) + 0.1)
    close(first["blocks"][0]["weight"], 2 * (orthogonalise(matrix) + 0.1))


def test_passes_average_the_gradients_of_different_batches():
    def loss(x, context):
        return x * jax.random.normal(context.key)

    job = fit(lambda context: jnp.ones(()), loss, optax.sgd(1.0), passes=4)
    state, metrics = job.step(job.init(CONTEXT), CONTEXT)
    mean = float(jax.vmap(jax.random.normal)(jax.random.split(CONTEXT.key, 4)).mean())
    assert [float(metrics["loss"]), 1 - float(state["model"])] == pytest.approx([mean, mean], 1e-5)


def test_bfloat16_is_compiled_for_accelerators_only():
    def loss(x, context):
        return (x @ x).astype(jnp.float32).sum()

    job = fit(lambda context: jnp.eye(3), loss, optax.sgd(1.0), bfloat16=True)
    traced = jax.jit(job.step).trace(job.init(CONTEXT), CONTEXT)
    for platform in ("cpu", "cuda", "tpu"):
        assert ("bf16" in traced.lower(lowering_platforms=(platform,)).as_text()) == (
            platform != "cpu"
        )
    assert traced.out_info[0]["model"].dtype == jnp.float32


def test_the_second_moment_is_adams():
    recipe = TransformerTrain(learning_rate=1.0)
    found = []
    for optimizer in (for_transformer(recipe, 0.5), optax.adam(1.0, b2=0.5)):
        state = optimizer.init(model := {"bias": jnp.zeros(())})
        for gradient in (1.0, -3.0):
            update, state = optimizer.update({"bias": jnp.float32(gradient)}, state, model)
        found.append(float(update["bias"]))
    assert found[0] == pytest.approx(found[1])


@pytest.mark.parametrize(("size", "taken"), [(None, 12), (4, 4), (8, 4), (5, 1), (24, 12)])
def test_microbatches_give_the_loss_and_gradient_of_the_whole_batch(size, taken):
    x, y = np.random.default_rng(0).normal(size=(2, 12, 3)).astype(np.float32)
    sizes = set()

    def loss(weights, batch):
        sizes.add(len(batch["x"]))
        return jnp.square(batch["x"] * weights - batch["y"]).mean()

    averaged = in_microbatches(loss, size)
    value, gradient = jax.value_and_grad(lambda w: 3 * averaged(w, {"x": x, "y": y}))(jnp.ones(3))
    assert float(value) == pytest.approx(3 * np.square(x - y).mean(), 1e-5)
    np.testing.assert_allclose(gradient, 2 * ((x - y) * x).mean(0), 1e-5)
    assert min(sizes) == (taken if jax.default_backend() == "cpu" else 12)
