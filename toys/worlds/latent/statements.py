"""Two statements in a row, which are true or false together.

A sequence is subject, attribute, subject, attribute. Subject x's true attribute is token facts + x;
names are arbitrary, so that is as good as any bijection. A false statement's attribute is uniform,
and so may be right by accident.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray
from scipy.special import entr


class Statements(NamedTuple):
    """Sequences of two statements, each a subject and a true or a random attribute."""

    facts: int
    truthful: float  # the probability that a statement is true
    shared: bool = True  # False draws the two statements' truth independently

    def sample(
        self, key: PRNGKeyArray, count: int
    ) -> tuple[Int[Array, "count 4"], Bool[Array, " count"]]:
        """Tokens, and whether the first statement was drawn as a true one."""
        truth_key, token_key = jax.random.split(key)
        true = jax.random.bernoulli(truth_key, self.truthful, (count, 1 if self.shared else 2))
        subjects, guesses = jax.random.randint(token_key, (2, count, 2), 0, self.facts)
        attributes = self.facts + jnp.where(true, subjects, guesses)
        return jnp.stack([subjects, attributes], 2).reshape(count, 4), true[:, 0]

    @property
    def match(self) -> float:
        """The probability that a statement is right, with nothing else known."""
        return self.truthful + (1 - self.truthful) / self.facts

    def second_match(self, first_matched: bool) -> float:
        """The best probability for the second true attribute."""
        true = first_matched * self.truthful / self.match if self.shared else self.truthful
        return true + (1 - true) / self.facts

    def loss_floor(self) -> float:
        """The least mean cross-entropy of the last three tokens, in nats."""

        def entropy(right: float) -> float:
            return float(entr(right) + (self.facts - 1) * entr((1 - right) / (self.facts - 1)))

        after = [entropy(self.second_match(matched)) for matched in (True, False)]
        last = self.match * after[0] + (1 - self.match) * after[1]
        return float(entropy(self.match) + np.log(self.facts) + last) / 3
