"""Binary latents that are seen only through a random code. Every case is enumerated."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import DTypeLike
from scipy.special import entr, logsumexp, softmax

from toys.worlds.latent.concepts import bits


class Table(NamedTuple):
    """A model's possible inputs. Rows may repeat, and their probabilities add up to 1."""

    inputs: Float[np.ndarray, "rows features"]
    chances: Float[np.ndarray, " rows"]  # under this name in the identities of stored jobs
    targets: Float[np.ndarray, "rows classes"]

    @property
    def probabilities(self) -> Float[np.ndarray, " rows"]:
        return self.chances


def random_code(
    random: np.random.Generator, latents: int, size: int
) -> Int[np.ndarray, "states size"]:
    """Bits taken at random from 2^latents shuffles of the states' numbers."""
    shuffles = [random.permutation(bits(latents)) for _ in range(max(2**latents, size))]
    return np.asarray(random.permutation(np.hstack(shuffles), axis=1)[:, :size])


class HiddenBit(NamedTuple):
    """One bit of a state's code is to be predicted. A row is a state and the bit that is hidden."""

    prior: Float[np.ndarray, " states"]
    code: Int[np.ndarray, "states size"]

    @property
    def latents(self) -> Int[np.ndarray, "rows latents"]:
        return bits(len(self.prior).bit_length() - 1).repeat(self.code.shape[1], 0)

    def table(self, dtype: DTypeLike = float) -> Table:
        """Inputs are the visible bits as signs, and then the mask. A byte holds each exactly."""
        states, size = self.code.shape
        mask = np.tile(np.eye(size, dtype=np.int8), (states, 1))
        signs = (2 * self.code - 1).astype(np.int8).repeat(size, 0) * (1 - mask)
        inputs = np.hstack([signs, mask], dtype=dtype)
        return Table(inputs, self.prior.repeat(size) / size, np.eye(2)[self.code.ravel()])

    def limits(self) -> dict[str, float]:
        """The best accuracy for single latents and for whole states, and the least loss."""
        inputs, probabilities, targets = self.table(np.int8)
        packed = np.packbits(inputs > 0, axis=1)  # the mask says which zero is a hidden bit
        _, group = np.unique(packed, axis=0, return_inverse=True)

        def mass(columns: np.ndarray) -> np.ndarray:
            return np.column_stack([np.bincount(group, probabilities * each) for each in columns.T])

        on, off, joint = mass(self.latents), mass(1 - self.latents), mass(targets)
        np.maximum.at(likeliest := np.zeros(len(on)), group, probabilities)
        return {
            "bits": float(np.maximum(on, off).sum(0).mean()),
            "states": float(likeliest.sum()),
            "loss": float(entr(joint).sum() - entr(joint.sum(1)).sum()),
        }


class NoisyBits(NamedTuple):
    """A state's code, with each bit flipped at random, and a token that depends on the state."""

    prior: Float[np.ndarray, " states"]
    code: Int[np.ndarray, "states size"]
    noise: float
    token_logits: Float[np.ndarray, "states tokens"]

    @property
    def flips(self) -> Int[np.ndarray, "contexts states"]:
        return np.asarray((bits(self.code.shape[1])[:, None] != self.code).sum(2))

    def _log_joint(self) -> Float[np.ndarray, "contexts states"]:
        flips, size = self.flips, self.code.shape[1]
        likelihood = flips * np.log(self.noise) + (size - flips) * np.log1p(-self.noise)
        return np.asarray(np.log(self.prior) + likelihood)

    def log_posterior(self) -> Float[np.ndarray, "contexts states"]:
        return np.asarray((joint := self._log_joint()) - logsumexp(joint, 1, keepdims=True))

    def table(self) -> Table:
        targets = np.exp(self.log_posterior()) @ softmax(self.token_logits, 1)
        return Table(2.0 * bits(self.code.shape[1]) - 1, np.exp(self._log_joint()).sum(1), targets)

    def identity(self) -> tuple[Float[np.ndarray, "contexts tokens"], ...]:
        """log p(token | context) as a part affine in the log-posterior, less a remainder."""
        posterior, emitted = self.log_posterior(), softmax(self.token_logits, 1)
        given_token = self.prior[:, None] * emitted / (self.prior @ emitted)
        given_both = posterior[..., None] + np.log(emitted) - np.log(self.table().targets)[:, None]
        affine = posterior @ given_token + (given_token * np.log(emitted)).sum(0)
        return affine, (given_token * given_both).sum(1)
