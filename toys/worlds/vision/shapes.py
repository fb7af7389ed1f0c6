"""The sprites' shapes: polygons in the unit disc, with y pointing down as in an image.

No shape is another one turned, and none looks the same after a turn of under 72 degrees.
"""

import numpy as np
from jaxtyping import Float

Polygon = Float[np.ndarray, "corners 2"]


def _around(count: int, *radii: float, start: float = 0.0) -> Polygon:
    """Evenly spaced corners, the first `start` degrees from the top, with the radii in turn."""
    angles = np.radians(start + 360 * np.arange(count) / count)
    lengths = np.resize(radii, count)
    return np.column_stack([lengths * np.sin(angles), -lengths * np.cos(angles)])


def _mirrored(*right: tuple[float, float]) -> Polygon:
    return np.array([*right, *((-x, y) for x, y in reversed(right) if x)], float)


_DRAWN = {
    "triangle": _around(3, 1),
    "square": _around(4, 1, start=45),
    "star": _around(10, 1, 0.42),
    "cross": _mirrored((1, -3.5), (1, -1), (3.5, -1), (3.5, 1), (1, 1), (1, 3.5)),
    "heart": _mirrored((0, -2), (1.5, -4), (3.5, -4), (5, -2), (4.5, 0.5), (0, 5.5)),
    "arrow": _mirrored((0, -5), (4, 0), (1.2, 0), (1.2, 5)),
    "crescent": np.vstack([_around(10, 1, start=144)[:8], [(0, -0.55), (-0.3, 0), (0, 0.55)]]),
    "hourglass": _mirrored((3.5, -4), (0.6, 0), (3.5, 4)),
    "letter L": np.array([(-3, -4), (-0.8, -4), (-0.8, 1.8), (3, 1.8), (3, 4), (-3, 4)]),
    "letter T": _mirrored((3.5, -3.5), (3.5, -1.4), (1, -1.4), (1, 4.5)),
    "oval": _around(12, 1) * [1, 0.6],
    "bar": _mirrored((1, -4), (1, 4)),
}

OUTLINES: dict[str, Polygon] = {
    name: corners / np.linalg.norm(corners, axis=1).max() for name, corners in _DRAWN.items()
}
