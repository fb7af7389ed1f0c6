"""Tokens that are a leaf of a two-level tree with binary attributes, and contexts that hint at one.

A meaning is a leaf and its attributes, and has several synonyms. Node 0 is the root; the inner
nodes and then the leaves follow. A context is a node, and each attribute's value or `UNKNOWN`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from toys.worlds.vision.combinations import every_combination

UNKNOWN = 2


@dataclass(frozen=True)
class Taxonomy:
    """Tokens that are a leaf of a two-level tree, binary attributes and a synonym."""

    branching: int
    attributes: int
    synonyms: int
    smoothing: float  # the fraction of a target that is spread over every token
    correlated: bool = False  # drops most tokens whose first two attributes differ

    @cached_property
    def tokens(self) -> Int[np.ndarray, "tokens columns"]:
        """The leaf, the attributes and the synonym."""
        every = every_combination((self.branching**2, *[2] * self.attributes, self.synonyms))
        rare = (every[:, 1] != every[:, 2]) & (every[:, -1] > 0)
        return np.asarray(every[~rare] if self.correlated else every)

    @cached_property
    def contexts(self) -> Int[np.ndarray, "contexts columns"]:
        return every_combination((len(self.members), *[3] * self.attributes))

    @cached_property
    def members(self) -> Bool[np.ndarray, "nodes tokens"]:
        leaves, b = self.tokens[:, 0], self.branching
        inner, own = leaves // b == np.arange(b)[:, None], leaves == np.arange(b * b)[:, None]
        return np.vstack([leaves >= 0, inner, own])

    def parent(self, node: int) -> int:
        return (node - 1) // self.branching

    def targets(self) -> Float[np.ndarray, "contexts tokens"]:
        wanted = self.contexts[:, None, 1:]
        fits = ((wanted == UNKNOWN) | (wanted == self.tokens[:, 1:-1])).all(2)
        fits &= self.members[self.contexts[:, 0]]
        exact = fits / fits.sum(1, keepdims=True)
        return np.asarray((1 - self.smoothing) * exact + self.smoothing / len(self.tokens))

    def pairs(self, attribute: int) -> Int[np.ndarray, "pairs 2"]:
        """Tokens that differ only in that attribute, which is 0 in the first."""
        index = {tuple(token): i for i, token in enumerate(self.tokens.tolist())}
        raised = self.tokens + (np.arange(self.tokens.shape[1]) == 1 + attribute)
        others = map(index.get, map(tuple, raised.tolist()))
        return np.array([(i, j) for i, j in enumerate(others) if j is not None])

    @property
    def meanings(self) -> Int[np.ndarray, " tokens"]:
        return np.unique(self.tokens[:, :-1], axis=0, return_inverse=True)[1]

    def indicators(self) -> Float[np.ndarray, "tokens features"]:
        """Leaves and attributes. Every node's membership is affine in these."""
        return np.hstack([self.members[2 + self.branching :].T, self.tokens[:, 1:-1]]).astype(float)
