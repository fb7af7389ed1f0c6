"""Trajectories of Lorenz's and Rössler's chaotic systems."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.integrate import odeint

Name = Literal["lorenz", "rossler"]
Points = Float[np.ndarray, "count 3"]


class System(NamedTuple):
    """A differential equation, and the time between two observations of it."""

    velocity: Callable[[float, float, float], tuple[float, float, float]]
    interval: float


def _lorenz(x: float, y: float, z: float) -> tuple[float, float, float]:
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


def _rossler(x: float, y: float, z: float) -> tuple[float, float, float]:
    return -y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)


SYSTEMS = {"lorenz": System(_lorenz, 0.01), "rossler": System(_rossler, 0.08)}
_TRANSIENT = 1000  # observations that are dropped, so that the rest lie on the attractor


@lru_cache(maxsize=8)
def trajectory(name: Name, seed: int, count: int) -> Points:
    """Consecutive observations, from a random start."""
    system, start = SYSTEMS[name], np.random.default_rng(seed).normal(size=3)
    times = system.interval * np.arange(_TRANSIENT + count)
    path = odeint(lambda point, _: system.velocity(*point.tolist()), start, times, rtol=1e-6)
    return np.asarray(path[_TRANSIENT:])
