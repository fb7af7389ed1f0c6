"""Bachmann and Nagarajan's path-star task: find the arm of a star that ends at the goal."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from toys.worlds import notation


@dataclass(frozen=True)
class Stars:
    """Stars of `arms` paths, each of `length` nodes with the centre, named from `labels` numbers.

    A prompt such as "3 1 | 3 7 | 7 2 | 1 5 / 3 2 =" has the outward edges in a random order, and
    then the centre and the goal. Its answer is the path "3 7 2".
    """

    arms: int
    length: int
    labels: int

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token."""
        return [*map(str, range(self.labels)), "|", "=", "/"]

    @property
    def prompt_length(self) -> int:
        return 3 * self.arms * (self.length - 1) + 3

    def sample(self, key: PRNGKeyArray, count: int) -> dict[str, Array]:
        """The `prompts` of some random stars, and the `paths` that answer them."""
        prompts, paths = jax.vmap(self._draw)(jax.random.split(key, count))
        return {"prompts": prompts, "paths": paths}

    def _draw(self, key: PRNGKeyArray) -> tuple[Array, Array]:
        label_key, order_key = jax.random.split(key)
        count, (bar, equals, slash) = self.arms * (self.length - 1), self.labels + np.arange(3)
        nodes = jax.random.permutation(label_key, self.labels)
        outer = nodes[1 : count + 1].reshape(self.arms, -1)
        arms = jnp.column_stack([jnp.full(self.arms, nodes[0]), outer])
        edges = jnp.column_stack([arms[:, :-1].ravel(), outer.ravel(), jnp.full(count, bar)])
        listed = jax.random.permutation(order_key, edges).ravel()[:-1]
        return jnp.hstack([listed, slash, nodes[0], arms[0, -1], equals]), arms[0]

    def encode(self, text: notation.Text) -> Int[np.ndarray, " time"]:
        """The tokens of a text such as "3,1|3,7/3,7=". Commas are not tokens."""
        return notation.encode(notation.split(text, r"\d+|[|=/]"), self.vocabulary)

    def decode(self, tokens: ArrayLike) -> Any:
        """The text of each token."""
        return notation.decode(tokens, self.vocabulary)
