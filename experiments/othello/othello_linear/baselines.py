"""What the probes are compared with, and the same measures on snapshots of the training."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np

from toys.analysis.batching import total
from toys.analysis.probes.ridge import Ridge, fit_ridge
from toys.models.transformer import Transformer
from toys.training.job import Trained
from toys.worlds.othello.boards import Truth

from ..games import GameSet
from ..network import read, training_flops
from ..scores import guesses, play, tally
from .spec import Settings


def baselines(networks: Mapping[str, Transformer], games: GameSet) -> tuple[np.ndarray, Ridge]:
    """Each square's commonest class after each move, and least-squares probes of all layers."""
    counts = np.zeros(())

    def rows() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        nonlocal counts
        for batch in games:
            scored = np.asarray(batch.scored)
            classes = np.asarray(batch.board)[:, :, None] == np.arange(3)[:, None]
            counts = counts + (classes & scored[..., None, None]).sum(0)
            residuals = np.stack([read(each, batch)[1] for each in networks.values()])
            residuals = residuals[:, :, scored.ravel()]
            yield residuals, classes[scored].reshape(scored.sum(), -1)

    ridge = fit_ridge(rows())
    return counts.argmax(1), ridge


def against_compute(s: Settings, run: Trained, *games: GameSet) -> dict[str, Any]:
    """Legal moves and the board at each snapshot, given training, validation and test games."""
    stages = dict(sorted({**run.snapshots, s.train.steps: run.model}.items()))
    legal, probed = np.transpose([score_stage(each, *games) for each in stages.values()])
    flops = training_flops(s, np.array([*stages]), run.model)
    return {"flops": flops, "legal": legal, "least-squares": probed}


def score_stage(
    network: Transformer, fitted: GameSet, validation: GameSet, test: GameSet
) -> tuple[float, float]:
    """A snapshot's legal rate, and the accuracy of a least-squares probe at its best block."""
    ridge = baselines({"network": network}, fitted)[1]
    tried, scored = (total(partial(count_stage, network, ridge), g) for g in (validation, test))
    board = scored["board"]
    return scored["legal"] / board.positions.sum(), board.accuracy[tried["board"].accuracy.argmax()]


@jax.jit
def count_stage(network: Transformer, ridge: Ridge, games: Truth) -> dict[str, Any]:
    logits, residuals = read(network, games)
    fitted = ridge(residuals[None]).reshape(*residuals.shape[:2], 3, -1)
    return play(logits, games) | {"board": tally(guesses(fitted, games), games.board, games)}
