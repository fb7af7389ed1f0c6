"""Scenes of two sprites. Training shows every state of each, but only where the two are alike.

A scene is a point in a unit cube for each object. The diagonal band holds the scenes whose two
points differ by little in every coordinate. The second object is then moved half way round in x.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from toys.worlds.vision.sprites import Images, Sprite, from_hue, render_scene

LATENTS = ("x", "y", "size", "hue", "shape")
X, Y, SIZE, HUE, SHAPE = range(len(LATENTS))
Scenes = Float[Array, "*batch 2 5"]  # from 0 to 1; the shape is a square from 0.5 up
_TRIES = 64  # about a third of uniform scenes are novel, so all fail less than once in 10^10


@dataclass(frozen=True)
class SpritePairs:
    """Scenes of two sprites.

    `band` is the farthest that a training scene lies from the diagonal, in each latent.
    """

    pixels: int
    band: float = 0.125
    sizes: tuple[float, float] = (0.064, 0.094)

    @property
    def widest_gap(self) -> float:
        return float(self.band * np.sqrt(2))

    def familiar(self, key: PRNGKeyArray, count: int) -> Scenes:
        """Draw scenes uniformly from the band."""
        draw, place, side = jax.random.uniform(key, (3, count, len(LATENTS)))
        most = self.widest_gap
        # A gap g leaves room 1 - g in the cube, which is then its density. x wraps round instead.
        gap = 1 - jnp.sqrt(1 - draw * most * (2 - most))
        wraps = np.arange(len(LATENTS)) == X
        gap = jnp.where(wraps, draw * most, gap)
        low = jnp.where(wraps, place, place * (1 - gap))
        scenes = jnp.stack([low + gap * (side < 0.5), low + gap * (side >= 0.5)], 1)
        return scenes.at[..., X].set((scenes[..., X] + jnp.array([0, 0.5])) % 1)

    def novel(self, key: PRNGKeyArray, count: int) -> Scenes:
        """Uniform over the scenes outside the band whose objects differ in shape and lie apart."""
        scenes = jax.random.uniform(key, (count, _TRIES, 2, len(LATENTS)))
        sprites = self.sprites(scenes)
        distance = jnp.hypot(*(v[..., 0] - v[..., 1] for v in (sprites.x, sprites.y)))
        allowed = ~self.in_band(scenes) & (sprites.shape.sum(-1) == 1)
        allowed &= distance >= max(0.2, 2 * self.sizes[1])
        return scenes[jnp.arange(count), allowed.argmax(1)]

    def in_band(self, scenes: Scenes) -> Bool[Array, "*batch"]:
        gaps = scenes[..., 1, :] - scenes[..., 0, :]
        gaps = gaps.at[..., X].set(gaps[..., X] % 1 - 0.5)
        return (jnp.abs(gaps) <= self.widest_gap + 1e-6).all(-1)

    def with_twins(self, scenes: Scenes) -> Float[Array, "*batch 2 2 5"]:
        """For each object, the scene on the diagonal whose first object it is."""
        return jnp.stack([scenes, scenes.at[..., X].set((scenes[..., X] + 0.5) % 1)], -2)

    def sprites(self, scenes: Scenes) -> Sprite:
        def within(latent: int, low: float, high: float) -> Array:
            return low + (high - low) * scenes[..., latent]

        return Sprite(
            shape=(scenes[..., SHAPE] >= 0.5).astype(int),
            colour=from_hue(within(HUE, 0.05, 0.95)),
            size=within(SIZE, *self.sizes),
            orientation=jnp.zeros(scenes.shape[:-1]),
            x=within(X, 0.1, 0.9),
            y=within(Y, 0.2, 0.8),
        )

    def images(self, scenes: Scenes) -> Images:
        return render_scene(self.sprites(scenes), self.pixels)
