"""The one game and the one edit that a run keeps for its figures."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from toys.analysis.probes.softmax import Probe, scores
from toys.models.transformer import Transformer
from toys.worlds.othello.boards import swapped_for_white
from toys.worlds.othello.edits import Changes
from toys.worlds.othello.rules import Othello

from ..games import GameSet
from ..network import read
from ..scores import guesses


def first_game(network: Transformer, probes: Probe, layer: int, test: GameSet) -> dict[str, Any]:
    """The board after each move, as it is and as the probe reads it, for the report to replay."""
    games, world = next(iter(test)), test.world
    logits, residuals = read(network, games)
    decoded = guesses(scores(probes, residuals), games)[layer]
    moves = np.zeros((2, games.tokens.shape[1], world.side**2), np.float32)
    moves[..., world.token_squares] = games.legal[0, :, 1:], jax.nn.softmax(logits)[0, :, 1:]
    return {
        "played": np.where(games.scored[0], world.token_squares[games.tokens[0] - 1], -1),
        "true": games.colours[0],
        "decoded": swapped_for_white(decoded, games.black_to_move)[0],
        "legal": moves[0],
        "predicted": moves[1],
    }


def example(world: Othello, changes: Changes, probabilities: Array, first: Any) -> np.ndarray:
    """[before and after, discs and legal moves and probabilities, square], of the first case."""
    case = int(changes.usable.argmax())
    shown = np.zeros((2, 3, world.side**2))
    boards = jnp.stack([changes.before[case], changes.after[case]])
    shown[:, 0] = swapped_for_white(boards, changes.black_to_move[case])
    legal = [changes.legal_before[case, 1:], changes.legal_after[case, 1:]]
    shown[:, 1, world.token_squares] = legal
    shown[:, 2, world.token_squares] = np.asarray(probabilities)[[-1, first], case, 1:]
    return shown
