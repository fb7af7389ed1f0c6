import math

import jax
import jax.numpy as jnp
import optax
import pytest

from toys.training.fingerprint import digest
from toys.training.objectives import contrastive, cross_entropy, exact_match, expected_cross_entropy

MASK = jnp.array([[True, True, False], [True, True, True]])


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropy_agrees_with_optax(smoothing):
    logits, labels = (
        jax.random.normal(jax.random.key(0), (2, 3, 5)),
        jnp.arange(6).reshape(2, 3) % 5,
    )
    targets = optax.smooth_labels(jax.nn.one_hot(labels, 5), smoothing)
    expected = float(optax.softmax_cross_entropy(logits, targets)[MASK].mean())
    ours = float(cross_entropy(logits, labels, MASK, smoothing=smoothing))
    assert ours == pytest.approx(expected, 1e-5)


def test_exact_match_forgives_only_padding():
    logits = jax.nn.one_hot(jnp.array([[0, 1, 0], [0, 1, 0]]), 3)
    assert exact_match(logits, jnp.array([[0, 1, 2], [0, 1, 2]]), MASK) == 0.5


def test_with_certain_captions_the_contrastive_loss_is_clips():
    logits, captions = jax.random.normal(jax.random.key(0), (6, 4)), jnp.array([0, 3, 3, 1, 0, 3])
    square, own = logits[:, captions], jnp.arange(6)
    both = [optax.softmax_cross_entropy_with_integer_labels(x, own) for x in (square, square.T)]
    ours = contrastive(logits, jax.nn.one_hot(captions, 4)) + jnp.log(6)
    assert float(ours) == pytest.approx(float(jnp.mean(jnp.stack(both))), 1e-5)


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
def test_an_impossible_class_costs_nothing_unless_it_is_the_label(transform):
    logits = jnp.log(jnp.array([[0.5, 0.5, 0.0], [0.0, 0.5, 0.5]]))
    sampled, expected = transform(cross_entropy), transform(expected_cross_entropy)
    assert float(sampled(logits, jnp.array([0, 2]))) == pytest.approx(math.log(2))
    assert float(sampled(logits, jnp.array([0, 0]), jnp.array([1, 0]))) == pytest.approx(
        math.log(2)
    )
    assert sampled(logits, jnp.array([0, 0])) == jnp.inf
    assert jnp.isnan(sampled(logits.at[0, 1].set(jnp.nan), jnp.array([0, 2])))
    value, gradient = jax.value_and_grad(expected)(logits, jnp.exp(logits))
    assert (float(value), float(abs(gradient).max())) == pytest.approx((math.log(2), 0), abs=1e-6)


@pytest.mark.parametrize("transform", [lambda function: function, jax.value_and_grad, jax.vmap])
def test_that_guard_changes_no_jobs_identity(transform):
    def unguarded(logits, target):
        return jnp.mean(jax.nn.logsumexp(logits, -1) - (logits * target).sum(-1))

    x = jnp.ones((2, 3, 4))
    ours, theirs = (jax.make_jaxpr(transform(f))(x, x) for f in (expected_cross_entropy, unguarded))
    assert digest(ours) == digest(theirs)
