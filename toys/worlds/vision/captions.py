"""Captions that name two concepts of an image, with mistakes whose dependence can be set."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.special import rel_entr


@dataclass(frozen=True)
class Captions:
    """A distribution of two-word captions for each image.

    With probability `noise`, a word is replaced by a uniform one of the concept's `values`.

    With probability `dependence`, both words are replaced or neither is. So each word is as often
    wrong at any dependence, and the two are independent given the image only at 0.
    """

    values: int
    noise: float = 0.0
    dependence: float = 0.0

    @property
    def probabilities(self) -> Float[np.ndarray, "true_pairs captions"]:
        """Each caption's probability for each image, in the order of `every_combination`."""
        kept, replaced = np.eye(self.values), np.full((self.values,) * 2, 1 / self.values)
        word = (1 - self.noise) * kept + self.noise * replaced
        joint = (1 - self.noise) * np.kron(kept, kept) + self.noise * np.kron(replaced, replaced)
        return np.asarray((1 - self.dependence) * np.kron(word, word) + self.dependence * joint)

    @property
    def information(self) -> float:
        """The mutual information of the two words given the image, in bits."""
        joint = self.probabilities[0].reshape(self.values, self.values)
        nats = rel_entr(joint, np.outer(joint.sum(1), joint.sum(0))).sum()
        return round(float(nats / np.log(2)), 12) + 0.0
