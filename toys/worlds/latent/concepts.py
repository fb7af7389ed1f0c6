"""Tokens made of dependent binary concepts, and contexts that reveal some of them.

With m concepts, a token is an integer whose m bits are the concepts. A mask is an integer whose
set bits are the concepts revealed. A context is an integer with m base-3 digits, each the
concept's value or `HIDDEN`. Concept 0 is the lowest bit or digit.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from toys.errors import InputError

HIDDEN = 2


def bits(concepts: int) -> Int[np.ndarray, "tokens concepts"]:
    """Each token's value of every binary concept, which are the bits of its id."""
    return np.arange(2**concepts)[:, None] >> np.arange(concepts) & 1


class ConceptWorld(NamedTuple):
    """Tokens that are samples of binary concepts, and contexts that reveal some of them.

    Tokens and masks are independent, so two distributions are the whole ground truth.
    """

    token_probabilities: Float[np.ndarray, " tokens"]
    mask_probabilities: Float[np.ndarray, " tokens"]
    cumulative: Float[np.ndarray, "2 tokens"]  # of those two, summed once and in float64

    @property
    def concepts(self) -> int:
        return len(self.token_probabilities).bit_length() - 1

    def context_of(self, tokens: Array | np.ndarray, masks: Array | int) -> Array | np.ndarray:
        return sum(
            3**i * (HIDDEN + (masks >> i & 1) * ((tokens >> i & 1) - HIDDEN))
            for i in range(self.concepts)
        )  # type: ignore[return-value]

    def sample(
        self, key: PRNGKeyArray, count: int
    ) -> tuple[Int[Array, " count"], Int[Array, " count"]]:
        """Contexts, and the tokens that they partly reveal."""
        # In (0, 1], so that the first sum to reach a draw is never an impossible outcome's.
        draws = 1 - jax.random.uniform(key, (2, count))
        search = partial(
            jnp.searchsorted, method="compare_all" if self.concepts < 9 else "scan_unrolled"
        )
        tokens, masks = jax.vmap(search)(jnp.asarray(self.cumulative), draws)
        return jnp.asarray(self.context_of(tokens, masks)), tokens

    def pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Every possible (context, token) with its probability, one mask at a time."""
        tokens = np.flatnonzero(self.token_probabilities)
        for mask in np.flatnonzero(self.mask_probabilities):
            weight = float(self.mask_probabilities[mask])
            contexts = np.asarray(self.context_of(tokens, int(mask)))
            yield contexts, tokens, weight * self.token_probabilities[tokens].astype(float)

    def possible_contexts(self) -> Bool[np.ndarray, " contexts"]:
        possible = np.zeros(3**self.concepts, bool)
        for contexts, _, _ in self.pairs():
            possible[contexts] = True
        return possible

    def expected_loss(self, logits_of: Callable[[np.ndarray], np.ndarray]) -> float:
        """The exact cross-entropy in nats of a model that maps contexts to logits."""
        loss = 0.0
        for contexts, tokens, joint in self.pairs():
            distinct, which = np.unique(contexts, return_inverse=True)
            loss -= joint @ log_softmax(logits_of(distinct), axis=1)[which, tokens]
        return float(loss)

    def loss_floor(self) -> float:
        """H(token | context) in nats, which no model's expected loss can go below."""
        entropy = 0.0
        for contexts, _, joint in self.pairs():
            _, which = np.unique(contexts, return_inverse=True)
            entropy -= joint @ np.log(joint / np.bincount(which, joint)[which])
        return float(entropy)


def bayesian_network(
    generator: np.random.Generator, concepts: int, edge_probability: float | None, lowest: float
) -> Float[np.ndarray, " tokens"]:
    """The joint distribution of a random network; with no `edge_probability`, of a chain."""
    values, order, joint = bits(concepts), generator.permutation(concepts), np.ones(2**concepts)
    for rank, concept in enumerate(order):
        parents = order[:rank][-1:]
        if edge_probability is not None:
            parents = order[:rank][generator.random(rank) < edge_probability]
        table = generator.uniform(lowest, 1 - lowest, 2 ** len(parents))
        on = table[values[:, parents] @ 2 ** np.arange(len(parents))]
        joint *= np.where(values[:, concept], on, 1 - on)
    return joint


def random_world(
    seed: int,
    *,
    concepts: int,
    edge_probability: float = 0.5,
    lowest_probability: float = 0.3,
    mask_probability: float = 0.5,
    mask_pool: int | None = None,
    token_share: float = 1.0,
    joint: ArrayLike | None = None,
) -> ConceptWorld:
    """Concepts that follow a random Bayesian network, or a `joint` table with an axis for each.

    Each conditional probability is uniform between `lowest_probability` and one minus it.
    `mask_pool` draws that many masks to be the only ones. `token_share` keeps a random fraction of
    the tokens, which is the same as rejecting every sample that is not among them.
    """
    generator = np.random.default_rng([seed, concepts])
    tokens = bayesian_network(generator, concepts, edge_probability, lowest_probability)
    if joint is not None:
        table = np.array(joint, float)
        if table.shape != (2,) * concepts or (table < 0).any() or not np.isclose(table.sum(), 1):
            raise InputError(
                f"A distribution of {concepts} concepts has the shape {(2,) * concepts}, no "
                f"negative entry, and the sum 1. This one has the shape {table.shape} and the sum "
                f"{table.sum():g}."
            )
        tokens = table.ravel(order="F")  # concept 0 is the lowest bit
    masks = np.where(bits(concepts), 1 - mask_probability, mask_probability).prod(1)
    if mask_pool is not None:
        masks = generator.multinomial(mask_pool, masks / masks.sum()).astype(float)
    kept = max(2, round(token_share * len(tokens)))
    tokens[generator.permutation(len(tokens))[kept:]] = 0
    both = np.stack([tokens / tokens.sum(), masks / masks.sum()])
    tokens, masks = both.astype(np.float32)
    return ConceptWorld(tokens, masks, both.cumsum(1).astype(np.float32))
