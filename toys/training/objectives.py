"""Losses and scores over tokens, and over pairs of images and captions."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from toys.errors import InputError
from toys.models.token_checks import check_ids
from toys.training.fingerprint import repair

Logits = Float[Array, "*batch classes"]
Labels = Int[Array, "*batch"]
Mask = Bool[Array, "*batch"]


def cross_entropy(
    logits: Logits, labels: Labels, mask: Mask | None = None, *, smoothing: float = 0.0
) -> Float[Array, ""]:
    """The mean over unmasked tokens. `smoothing` spreads that fraction of each label evenly."""
    classes = logits.shape[-1]
    if jnp.shape(labels) != logits.shape[:-1]:
        raise InputError(
            f"Logits of shape {logits.shape} need labels of shape {logits.shape[:-1]}, not "
            f"{jnp.shape(labels)}. To predict next tokens, feed tokens[:, :-1] and score "
            "tokens[:, 1:]."
        )
    check_ids(labels, classes, "Labels", _flags(mask))
    # A one-hot product keeps scatters, which are slow on accelerators, out of the gradient.
    target = jax.nn.one_hot(labels, classes, dtype=logits.dtype)
    if smoothing:
        target = (1 - smoothing) * target + smoothing / classes
    return expected_cross_entropy(logits, target, mask)


def expected_cross_entropy(
    logits: Logits, target: Float[Array, "*batch classes"], mask: Mask | None = None
) -> Float[Array, ""]:
    """The same against a distribution over labels, which removes the noise of sampling one."""
    losses = jax.nn.logsumexp(logits, -1) - _zero_for_nan(logits * target).sum(-1)
    return jnp.mean(losses, where=_flags(mask))


@repair
def _zero_for_nan(terms: Array) -> Array:
    """An impossible class has the logit -inf and the weight 0. A NaN logit still gives NaN."""
    return jnp.where(jnp.isnan(terms), 0, terms)


def _flags(mask: Mask | None) -> Mask | None:
    """A mask may be given as 0s and 1s."""
    return None if mask is None else jnp.asarray(mask, bool)


def exact_match(logits: Logits, labels: Labels, mask: Mask) -> Float[Array, ""]:
    """The fraction of sequences (on the last axis) whose unmasked tokens are all right."""
    return jnp.all(logits.argmax(-1) == labels, axis=-1, where=_flags(mask)).mean()


def contrastive(
    logits: Float[Array, "images captions"], probabilities: Float[Array, "images captions"]
) -> Float[Array, ""]:
    """CLIP's loss, less the log of the batch size, with a distribution of captions for each image.

    A caption counts as a negative as often as the batch is expected to hold it.
    """
    weights = probabilities / len(probabilities)
    over_captions = jax.nn.logsumexp(logits, 1, b=weights.sum(0), keepdims=True)
    over_images = jax.nn.logsumexp(logits, 0, b=1 / len(probabilities))
    return jnp.sum(weights * ((over_captions + over_images) / 2 - logits))
