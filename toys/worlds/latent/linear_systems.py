"""A partly observed linear system with Gaussian noise, and its steady-state Kalman predictor."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve_discrete_are


class Trajectory(NamedTuple):
    """A linear system's run, with its true states and the Kalman filter's estimates."""

    inputs: Float[np.ndarray, "time inputs"]
    outputs: Float[np.ndarray, "time outputs"]
    states: Float[np.ndarray, "time states"]
    estimates: Float[np.ndarray, "time states"]  # from everything before that time


class Windows(NamedTuple):
    """Examples for a predictor, cut from a trajectory."""

    past: Float[np.ndarray, "count features"]  # outputs and then inputs, each newest first
    future: Float[np.ndarray, "count targets"]  # outputs, from the present on
    estimates: Float[np.ndarray, "count states"]


@dataclass(frozen=True)
class LinearSystem:
    """x' = a x + b u + noise, and y = c x + noise. The noises are given as variances."""

    a: Float[np.ndarray, "states states"]
    b: Float[np.ndarray, "states inputs"]
    c: Float[np.ndarray, "outputs states"]
    state_noise: float
    output_noise: float

    @cached_property
    def uncertainty(self) -> Float[np.ndarray, "states states"]:
        """The covariance of the state about its estimate."""
        w, v = self.state_noise * np.eye(len(self.a)), self.output_noise * np.eye(len(self.c))
        return np.asarray(solve_discrete_are(self.a.T, self.c.T, w, v))

    @cached_property
    def surprise(self) -> Float[np.ndarray, "outputs outputs"]:
        """The covariance of the next output about its prediction. Its trace is the loss floor."""
        return np.asarray(
            self.c @ self.uncertainty @ self.c.T + self.output_noise * np.eye(len(self.c))
        )

    @cached_property
    def gain(self) -> Float[np.ndarray, "states outputs"]:
        return np.asarray(self.a @ self.uncertainty @ self.c.T @ np.linalg.inv(self.surprise))

    def observability(self, horizon: int) -> Float[np.ndarray, "targets states"]:
        """From an estimate to the expected outputs, if the inputs to come have mean zero."""
        return np.vstack([self.c @ np.linalg.matrix_power(self.a, i) for i in range(horizon)])

    def random_inputs(self, random: np.random.Generator, length: int) -> np.ndarray:
        return random.normal(0, self.b.shape[1] ** -0.5, (length, self.b.shape[1]))

    def run(self, random: np.random.Generator, inputs: np.ndarray) -> Trajectory:
        size, length = len(self.a), len(inputs)
        pushes = inputs @ self.b.T
        shaken = pushes + random.normal(0, self.state_noise**0.5, pushes.shape)
        start = random.multivariate_normal(np.zeros(size), self.uncertainty, method="cholesky")
        states = _recur(self.a, start, shaken)
        outputs = random.normal(states @ self.c.T, self.output_noise**0.5, (length, len(self.c)))
        corrected = pushes + outputs @ self.gain.T
        estimates = _recur(self.a - self.gain @ self.c, np.zeros(size), corrected)
        return Trajectory(inputs, outputs, states, estimates)


def random_system(
    seed: int, sizes: tuple[int, int, int], radius: float, noises: tuple[float, float]
) -> LinearSystem:
    """`sizes` are those of the state, input and output. `radius` is the largest |eigenvalue|."""
    (n, p, m), random = sizes, np.random.default_rng(seed)
    a, b, c = (random.standard_normal(shape) for shape in ((n, n), (n, p), (m, n)))
    a *= radius / np.abs(np.linalg.eigvals(a)).max()
    return LinearSystem(a, b / p**0.5, c / m**0.5, *noises)


def windows(path: Trajectory, lags: int, horizon: int) -> Windows:
    """Cut a trajectory into windows of `lags` past steps and `horizon` future outputs."""
    count = len(path.outputs) - lags - horizon + 1

    def stacked(series: np.ndarray, size: int, order: int) -> np.ndarray:
        views = sliding_window_view(series, size, axis=0)[:count, :, ::order]
        return views.swapaxes(1, 2).reshape(count, -1)

    past = np.hstack([stacked(path.outputs, lags, -1), stacked(path.inputs, lags, -1)])
    return Windows(past, stacked(path.outputs[lags:], horizon, 1), path.estimates[lags:][:count])


def _recur(matrix: np.ndarray, start: np.ndarray, pushes: np.ndarray) -> np.ndarray:
    values = np.empty_like(pushes)
    for time, push in enumerate(pushes):
        values[time], start = start, matrix @ start + push
    return values
