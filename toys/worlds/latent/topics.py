"""Documents that mix a few topics, each with its own words, and masking for them.

Word w belongs to topic w // words. PAD, MASK, START and END follow the words.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray


class Bags(NamedTuple):
    """Masked documents as a model without positions sees them. Query 0 stands for every MASK."""

    counts: Float[Array, "batch vocabulary"]
    queries: Int[Array, "batch queries"]
    targets: Float[Array, "batch queries vocabulary"]  # counts of the words to be predicted there


@dataclass(frozen=True)
class Topics:
    """A topic model of documents, in which each topic has words of its own."""

    topics: int
    words: int  # of each topic
    concentration: float | None  # of the Dirichlet; None gives every document every topic equally
    lengths: tuple[int, int]
    selected: float
    kept: float  # the fraction of selected words that stay, and that become a random word
    replaced: float

    @property
    def pad(self) -> int:
        return self.topics * self.words

    @property
    def vocabulary(self) -> int:
        return self.pad + 4

    @property
    def limiting_gap(self) -> float:
        """Same-topic less other entries of any best linear map, for long documents."""
        return 1 / (self.words * (1 - self.selected * (1 - self.kept)))

    def documents(self, random: np.random.Generator, count: int) -> Int[np.ndarray, "count time"]:
        (shortest, longest), fractions = (
            self.lengths,
            np.full((count, self.topics), 1 / self.topics),
        )
        if self.concentration is not None:
            fractions = random.dirichlet(np.full(self.topics, self.concentration), count)
        draws = random.random((count, longest + 1))
        topics = np.array([*map(np.searchsorted, fractions.cumsum(1)[:, :-1], draws)])
        words = topics * self.words + random.integers(self.words, size=draws.shape)
        beyond = np.arange(longest + 1) - random.integers(shortest, longest + 1, (count, 1))
        return np.select([beyond < 0, beyond == 0], [words, self.pad + 3], self.pad).astype(
            np.int32
        )

    def masked(self, key: PRNGKeyArray, documents: Int[Array, "batch time"]) -> Bags:
        """Visible selected words get a query each, up to six deviations above their mean number."""
        kind, pick = jax.random.uniform(key, (2, *documents.shape))
        chosen = (kind < self.selected) & (documents < self.pad)
        visible = chosen & (kind < self.selected * (self.kept + self.replaced))
        shown = jnp.where(visible, (pick * self.pad).astype(int), self.pad + 1)
        shown = jnp.where(chosen & (kind >= self.selected * self.kept), shown, documents)
        expected = self.lengths[1] * self.selected * (self.kept + self.replaced)
        slots = 1 + min(ceil(expected + 6 * expected**0.5), self.lengths[1])
        batch, slot = jnp.arange(len(documents))[:, None], visible * visible.cumsum(1)
        empty = jnp.zeros((len(documents), slots, self.vocabulary))
        return Bags(
            empty[:, 0].at[batch, shown].add(documents != self.pad),
            jnp.full(empty.shape[:2], self.pad + 1)
            .at[batch, slot]
            .min(jnp.where(visible, shown, self.pad + 1)),
            empty.at[batch, slot, documents].add(chosen),
        )
