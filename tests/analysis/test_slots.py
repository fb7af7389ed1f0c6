import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from toys.analysis.geometry.slots import contrast, identifiability, match

KEY = jax.random.key(0)


def test_matching_is_scipys():
    found, wanted = np.random.default_rng(0).normal(size=(2, 20, 3, 4)).astype(np.float32)
    for one, other, ours in zip(found, wanted, match(found, wanted), strict=True):
        assert np.array_equal(ours, other[linear_sum_assignment(cdist(one, other) ** 2)[1]])


def test_planted_slots_are_identified_in_any_order_and_mixed_ones_are_not():
    random = np.random.default_rng(0)
    latents = random.random((2000, 2, 3), np.float32)
    latents[..., -1] = latents[..., -1] > 0.5
    slots = 50 + np.tanh(latents @ random.normal(size=(3, 4))).astype(np.float32)
    slots = np.where(random.random((2000, 1, 1)) < 0.5, slots, slots[:, ::-1])
    score = identifiability(KEY, (slots[:1500], latents[:1500]), width=32, steps=1000)
    slots, latents = slots[1500:], latents[1500:]
    assert score(slots, latents) > 0.97
    assert score((slots + slots[:, ::-1]) / 2, latents) < 0.7
    assert score(slots + 1, latents) < 0.5  # a shift is not standardised away


def test_contrast_is_the_share_of_moving_pixels_that_both_slots_move():
    def decode(z):
        one, other = z[0, :, 0]
        return 7 * jnp.array([one, other, one + other, one - other, 0.0])

    slots = jnp.ones((3, 2, 1))
    assert float(contrast(decode, slots)) == pytest.approx(2 / 3)
    assert float(contrast(lambda z: decode(z)[:2], slots)) == pytest.approx(0, abs=1e-6)
