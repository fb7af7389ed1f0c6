"""Words whose co-occurrence depends only on how far apart they are, and its exact spectrum."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import softmax

Square = Float[np.ndarray, "words words"]
Modes = Float[np.ndarray, "words modes"]
_SEASONS = 360


class Ring(NamedTuple):
    """height * exp(-distance / reach) on a circle, summed over every way around it."""

    words: int
    height: float
    reach: float

    def kernel(self) -> Square:
        gaps, q = _gaps(self.words), np.exp(-1 / self.reach)
        return np.asarray(self.height * (q**gaps + q ** (self.words - gaps)) / (1 - q**self.words))

    def spectrum(self, count: int) -> tuple[Float[np.ndarray, " modes"], Modes]:
        """The centred kernel's first eigenvalues and modes, in pairs of a cosine and a sine."""
        index, q = np.arange(count), np.exp(-1 / self.reach)
        turn = 2 * np.pi * (1 + index // 2) / self.words
        modes = np.cos(np.outer(np.arange(self.words), turn) - np.pi / 2 * (index % 2))
        return self.height * (1 - q**2) / (1 - 2 * q * np.cos(turn) + q**2), _unit(modes)


class Line(NamedTuple):
    """The same kernel with open ends. Its spectrum is that of the limit of many words."""

    words: int
    height: float
    reach: float

    def kernel(self) -> Square:
        return np.asarray(self.height * np.exp(-_gaps(self.words) / self.reach))

    def wavenumbers(self, count: int) -> Float[np.ndarray, " modes"]:
        sigma = 2 * self.reach / self.words

        def miss(k: float, mode: int) -> float:
            if mode % 2:
                return float(k - (mode + 1) * np.pi / 2 + np.arctan(sigma * k))
            return float(k - mode * np.pi / 2 - np.arctan(k / (1 + sigma * (1 + sigma) * k**2)))

        modes = range(1, count + 1)
        return np.array([brentq(miss, m * np.pi / 2, (m + 1) * np.pi / 2, (m,)) for m in modes])

    def spectrum(self, count: int) -> tuple[Float[np.ndarray, " modes"], Modes]:
        k, sigma = self.wavenumbers(count), 2 * self.reach / self.words
        phase = np.outer((2 * np.arange(self.words) + 1) / self.words - 1, k)
        modes = np.where(np.arange(count) % 2, np.cos(phase) - np.sin(k) / k, np.sin(phase))
        return self.words * self.height * sigma / (1 + (sigma * k) ** 2), _unit(modes)


def plane_kernel(side: int) -> Square:
    """exp(-distance) on a grid that spans [-1, 1] both ways, row by row."""
    points = np.indices((side, side)).reshape(2, -1).T * 2 / (side - 1)
    return np.asarray(np.exp(-cdist(points, points)))


def seasonal_pairs(phases: Float[np.ndarray, " words"], strengths: np.ndarray | float) -> Square:
    """The probability of each pair of words, drawn independently given one uniform season."""
    seasons = 2 * np.pi * np.arange(_SEASONS)[:, None] / _SEASONS
    given = softmax(strengths * np.cos(seasons - phases), axis=1)
    return np.asarray(given.T @ given / _SEASONS)


def count_pairs(random: np.random.Generator, probabilities: Square, pairs: int) -> Square:
    """The frequencies in a corpus of so many pairs, counted both ways round."""
    counts = random.multinomial(pairs, probabilities.ravel()).reshape(probabilities.shape)
    return np.asarray((counts + counts.T) / (2 * pairs))


def association(probabilities: Square) -> Square:
    """The matrix that is embedded: a bounded form of pointwise mutual information."""
    apart = np.outer(probabilities.sum(0), probabilities.sum(0))
    return np.asarray(2 * (probabilities - apart) / np.maximum(probabilities + apart, 1e-300))


def _gaps(words: int) -> Square:
    return np.asarray(np.abs(np.subtract.outer(np.arange(words), np.arange(words))))


def _unit(modes: Modes) -> Modes:
    return np.asarray(modes / np.linalg.norm(modes, axis=0))
