"""Comparing chaotic trajectories, which part from each other however good a model is."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.ndimage import gaussian_filter1d
from scipy.special import rel_entr

Truth = Float[np.ndarray, "time axes"]
Generated = Float[np.ndarray, "time at_least_axes"]  # further coordinates are not observed
_PSEUDOCOUNT = 1e-5
_SETTLED = 1e-3  # of the true spread, over a run's second half


def state_space_divergence(truth: Truth, generated: Generated, bins: int = 30) -> float:
    """KL(true ‖ generated) between histograms over the true range, with one bin outside it."""

    def histogram(points: np.ndarray) -> np.ndarray:
        limits = np.column_stack([truth.min(0), truth.max(0)])
        inside = np.histogramdd(points[:, : truth.shape[1]], bins, limits.tolist())[0].ravel()
        counts = np.append(inside, len(points) - inside.sum()) + _PSEUDOCOUNT
        return np.asarray(counts / counts.sum())

    return float(rel_entr(histogram(truth), histogram(generated)).sum())


def spectral_distance(truth: Truth, generated: Generated, smoothing: float = 20) -> float:
    """Hellinger's distance between smoothed power spectra, as a mean over the axes.

    A run that has settled or diverged has no spectrum, and the greatest distance, which is 1.
    """
    pair = np.stack([truth, generated[:, : truth.shape[1]]]).astype(float)
    late = pair[:, len(truth) // 2 :]
    if not np.isfinite(pair).all() or (late[1].std(0) <= _SETTLED * late[0].std(0)).any():
        return 1.0
    power = np.square(abs(np.fft.rfft(pair - pair.mean(1, keepdims=True), axis=1)))
    power = gaussian_filter1d(power, smoothing, axis=1)
    overlap = np.sqrt(np.prod(power / power.sum(1, keepdims=True), 0)).sum(0)
    return float(np.sqrt(np.maximum(1 - overlap, 0)).mean())


def lyapunov(step: Callable[[Array], Array], start: Array, steps: int) -> Float[Array, ""]:
    """The largest Lyapunov exponent of a map: how fast a small change grows, in nats per step."""

    def advance(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        state, change = jax.jvp(step, carry[:1], carry[1:])
        growth = jnp.linalg.norm(change)
        return (state, change / growth), jnp.log(growth)

    change = jnp.full_like(start, start.size**-0.5)
    growths: Array = jax.lax.scan(advance, (start, change), length=steps)[1]
    return growths.mean()
