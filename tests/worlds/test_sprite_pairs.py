import jax
import numpy as np
from scipy.stats import ks_2samp

from toys.worlds.vision.sprite_pairs import HUE, SpritePairs, X

KEY, WORLD = jax.random.key(0), SpritePairs(16)


def test_the_band_is_that_of_rejection_sampling():
    random = np.random.default_rng(0)
    middle, away = random.random(20_000), random.uniform(-0.125, 0.125, 20_000) / np.sqrt(2)
    pairs = np.column_stack([middle + away, middle - away])
    kept, wrapped = pairs[((pairs >= 0) & (pairs <= 1)).all(1)], (pairs + np.array([0, 0.5])) % 1
    scenes = np.asarray(WORLD.familiar(KEY, 20_000))
    for latent, expected in ((HUE, kept), (X, wrapped)):
        for view in ([1, 0], [0, 1], [1, -1], [1, 1]):
            assert ks_2samp(scenes[..., latent] @ view, expected @ view).pvalue > 1e-3
    assert WORLD.in_band(WORLD.familiar(KEY, 1000)).all()


def test_novel_scenes_lie_outside_the_band_and_their_twins_inside():
    scenes = WORLD.novel(KEY, 1000)
    sprites = WORLD.sprites(scenes)
    assert not WORLD.in_band(scenes).any()
    assert (np.diff(sprites.shape) != 0).all()
    assert np.hypot(np.diff(sprites.x), np.diff(sprites.y)).min() >= 0.2
    twins = WORLD.with_twins(scenes)
    assert WORLD.in_band(twins).all()
    assert np.array_equal(twins[:, :, 0], scenes)
