"""A hidden Markov model, with the exact belief in each hidden state after each token."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from toys.errors import InputError
from toys.worlds.notation import Symbols, Text


class HiddenMarkov:
    """A chain that emits a token at each move.

    `transitions[x, i, j]` is the probability that state i emits token x and moves to state j.
    The chain starts from `start`, which by default is its stationary distribution.
    """

    def __init__(self, transitions: ArrayLike, start: ArrayLike | None = None) -> None:
        self.transitions = moves = np.asarray(transitions, float)
        if moves.ndim != 3 or moves.shape[1] != moves.shape[2]:
            raise InputError(f"Transitions must be [token, state, next state], not {moves.shape}.")
        self.tokens, self.states = moves.shape[:2]
        _check_distributions(np.hstack([*moves]), "The probabilities of leaving each state")
        self.start = _stationary(moves.sum(0)) if start is None else np.asarray(start, float)
        if self.start.shape != (self.states,):
            raise InputError(f"`start` needs a probability for each of the {self.states} states.")
        _check_distributions(self.start, "The probabilities in `start`")

    @classmethod
    def from_states(cls, move: ArrayLike, emit: ArrayLike) -> Self:
        """The textbook form: state i moves to j by `move[i, j]`, and j emits x by `emit[j, x]`."""
        move, emit = np.asarray(move, float), np.asarray(emit, float)
        if emit.ndim != 2 or move.shape != (len(emit),) * 2:
            raise InputError(
                "`move` must be [state, next state] and `emit` [state, token], but their shapes "
                f"are {move.shape} and {emit.shape}."
            )
        return cls(move * emit.T[:, None])

    def sample(self, key: PRNGKeyArray, count: int, length: int) -> dict[str, Array]:
        """Sequences of `tokens`, with what is true after each token.

        That is the hidden `states`, the exact `beliefs` in them, and the exact distribution of the
        `next` token.
        """
        outcomes = jnp.log(jnp.asarray(np.hstack([*self.transitions]), float))

        def step(states: Array, key: PRNGKeyArray) -> tuple[Array, tuple[Array, Array]]:
            tokens, states = jnp.divmod(jax.random.categorical(key, outcomes[states]), self.states)
            return states, (tokens, states)

        start_key, key = jax.random.split(key)
        first = jax.random.categorical(start_key, jnp.log(self.start), shape=(count,))
        tokens, states = jax.lax.scan(step, first, jax.random.split(key, length))[1]
        beliefs = self.beliefs(tokens.T)
        following = beliefs @ self.transitions.sum(2).T
        return {"tokens": tokens.T, "states": states.T, "beliefs": beliefs, "next": following}

    def beliefs(self, tokens: Int[Array, "*batch time"]) -> Float[Array, "*batch time states"]:
        """The posterior over states after each token. It is NaN after an impossible one."""
        tokens, transitions = jnp.asarray(tokens), jnp.asarray(self.transitions, float)
        if not isinstance(tokens, jax.core.Tracer):
            self.decode(tokens)  # which refuses another world's

        def update(belief: Array, token: Array) -> tuple[Array, Array]:
            joint = (belief[..., None] * transitions[token]).sum(-2)
            belief = joint / joint.sum(-1, keepdims=True)
            return belief, belief

        prior = jnp.broadcast_to(self.start, (*tokens.shape[:-1], self.states))
        return jnp.moveaxis(jax.lax.scan(update, prior, jnp.moveaxis(tokens, -1, 0))[1], 0, -2)

    def encode(self, text: Text) -> Int[np.ndarray, " time"]:
        """The tokens of symbols such as "a b c" or "abc"."""
        return Symbols(self.tokens).encode(text)

    def decode(self, tokens: ArrayLike) -> Any:
        """The symbol of each token."""
        return Symbols(self.tokens).decode(tokens)


def _stationary(move: Float[np.ndarray, "states states"]) -> Float[np.ndarray, " states"]:
    """Where there are several, the one that is nearest to uniform."""
    equations = np.vstack([move.T - np.eye(len(move)), np.ones(len(move))])
    return np.asarray(np.linalg.lstsq(equations, np.eye(len(move) + 1)[-1], 1e-6)[0].clip(0))


def _check_distributions(rows: np.ndarray, what: str) -> None:
    if not ((rows >= 0).all() and np.allclose(rows.sum(-1), 1, atol=1e-4)):
        raise InputError(f"{what} must sum to 1, and none may be negative.")
