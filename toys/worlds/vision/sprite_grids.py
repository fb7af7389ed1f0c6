"""Single sprites with some factors as labelled concepts. The other factors vary freely."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from toys.worlds.vision.combinations import Labels
from toys.worlds.vision.sprites import COLOURS, SHAPES, Images, Sprite, render

# A sprite never leaves the image, and a turn of 60 degrees maps no shape onto itself.
RANGES = {
    "size": (0.24, 0.36),
    "orientation": (-np.pi / 6, np.pi / 6),
    "x": (0.36, 0.64),
    "y": (0.36, 0.64),
}
_PALETTE = np.array([*COLOURS.values()], np.float32)


@dataclass(frozen=True)
class SpriteGrid:
    """Sprites labelled by some of their factors, while the others vary freely.

    Shapes and colours are the first so many. Other concepts' values span their `RANGES`.
    """

    concepts: tuple[str, ...]
    values: tuple[int, ...]
    pixels: int

    def examples(self, seed: int, labels: Labels, *, test: bool = False) -> Sprite:
        """A sprite for each row of labels. A seed's test sprites are independent of its others."""
        random, count = np.random.default_rng([seed, test]), len(labels)
        factors: dict[str, Any] = {
            "shape": random.integers(len(SHAPES), size=count),
            "colour": random.integers(len(COLOURS), size=count),
        }
        factors |= {name: random.uniform(*ends, count) for name, ends in RANGES.items()}
        for name, values, column in zip(self.concepts, self.values, labels.T, strict=True):
            factors[name] = np.linspace(*RANGES[name], values)[column] if name in RANGES else column
        continuous = {name: factors[name].astype(np.float32) for name in RANGES}
        return Sprite(factors["shape"].astype(np.int32), _PALETTE[factors["colour"]], **continuous)

    def images(self, examples: Sprite) -> Images:
        return render(examples, self.pixels)
