"""Steering vectors of binary concepts, and how well they agree in direction."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float


class Steering(NamedTuple):
    """Each concept's unit steering vectors, kept as their sum and number.

    That is enough for every mean cosine, without forming the pairs.
    """

    total: Float[Array, "concepts width"]
    number: Float[Array, " concepts"]

    def within(self) -> Float[Array, " concepts"]:
        """The mean cosine over distinct pairs of a concept's vectors; NaN without two of them."""
        pairs = self.number * (self.number - 1)
        return jnp.where(pairs > 0, (jnp.square(self.total).sum(-1) - self.number) / pairs, jnp.nan)

    def between(self, other: "Steering") -> Float[Array, "concepts concepts"]:
        """The mean cosine between one concept's vectors here and another's in `other`."""
        return (self.total / self.number[:, None]) @ (other.total / other.number[:, None]).T

    def cosines(self) -> Float[Array, "concepts concepts"]:
        """`between` itself, except that the diagonal leaves out a vector's cosine with itself."""
        return jnp.fill_diagonal(self.between(self), self.within(), inplace=False)


def steering(
    table: Float[Array, "rows width"], trained: Bool[Array, " rows"] | np.ndarray, base: int
) -> Steering:
    """The differences between rows whose index has a 1, against a 0, at one digit and no other.

    Digit i in the given base is concept i. Only pairs whose rows are both `trained` count.
    """
    concepts = round(np.log(len(table)) / np.log(base))
    totals, numbers = [], []
    for concept in range(concepts):
        rows = table.reshape(-1, base, base**concept, table.shape[1])
        known = trained.reshape(rows.shape[:-1])
        difference = rows[:, 1] - rows[:, 0]
        length = jnp.linalg.norm(difference, axis=-1, keepdims=True)
        counted = (known[:, 1] & known[:, 0])[..., None] & (length > 0)
        totals.append(jnp.where(counted, difference / length, 0).sum((0, 1)))
        numbers.append(counted.sum())
    return Steering(jnp.stack(totals), jnp.stack(numbers).astype(table.dtype))
