"""The other side of each benchmark. PyTorch is handed its batches ready made, at no cost."""

import random
from collections.abc import Callable
from itertools import cycle
from typing import Any

import jax
import numpy as np
import optax

from benchmarks.workloads import TRAINING, Work
from toys.training.fingerprint import named_leaves

_BATCHES = 16
_ADAM_FIRST_STEP = 0.1  # the share of the gradient in Adam's first moment after one step


def _arrays(model: Any) -> dict[str, np.ndarray]:
    return {name.removesuffix(".value"): np.array(x) for name, x in named_leaves(model).items()}


def _trainer(name: str, seed: int, *, compiled: bool) -> tuple[Any, Callable[[], Any]]:
    """A model that starts from our weights, and a step on our batches that returns the loss."""
    import torch

    from benchmarks.torch_models import MODELS

    case = TRAINING[name]
    program, train = case.plan.program(case.job), case.plan.settings.train  # type: ignore[attr-defined]
    model = MODELS[name](case.plan.settings)
    start = model.from_ours(_arrays(program.job.model(program.single.start(case.inputs(seed)))))
    model.load_state_dict({key: torch.tensor(value) for key, value in start.items()})
    optimizer, clip = model.optimizer(train), getattr(train, "clip_norm", None)
    forward = torch.compile(model) if compiled else model
    batches = cycle(
        [torch.tensor(x.astype(np.int64) if x.dtype.kind in "iu" else x) for x in batch]
        for batch in case.batches(seed, _BATCHES)
    )

    def step() -> Any:
        optimizer.zero_grad()
        loss = forward(*next(batches))
        loss.backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(model.parameters(), clip, foreach=True)
        optimizer.step()
        return loss

    return model, step


def disagreement(name: str) -> dict[str, float]:
    """Relative differences in the first step's loss, and in the worst parameter's gradient."""
    case, (model, step) = TRAINING[name], _trainer(name, 0, compiled=False)
    program, inputs = case.plan.program(case.job), case.inputs(0)
    state, metrics = jax.jit(program.first_step)(inputs)
    if isinstance(state, dict):
        moments = _arrays(optax.tree.get(state["optimizer"], "mu"))
        gradient = {key: value / _ADAM_FIRST_STEP for key, value in moments.items()}
    else:
        before, rate = _arrays(program.single.start(inputs)), case.plan.settings.train.learning_rate  # type: ignore[attr-defined]
        gradient = {key: (before[key] - after) / rate for key, after in _arrays(state).items()}
    loss, ours = step().item(), model.from_ours(gradient)
    errors = (
        np.linalg.norm(ours[key] - theirs.grad.numpy()) / theirs.grad.norm().item()
        for key, theirs in model.named_parameters()
    )
    return {"loss": abs(float(metrics["loss"]) / loss - 1), "gradient": float(max(errors))}


def _open_spiel_game() -> Work:
    import pyspiel

    game = pyspiel.load_game("othello")

    def play() -> int:
        state = game.new_initial_state()
        while actions := state.legal_actions():
            state.apply_action(random.choice(actions))
        return 1

    return play


def _maze_dataset_maze() -> Work:
    from maze_dataset import LatticeMazeGenerators, SolvedMaze
    from maze_dataset.tokenization import MazeTokenizer, TokenizationMode

    # Its older tokenizer, which is the faster of its two and writes the tokens that ours does.
    mode = TokenizationMode.AOTP_UT_uniform
    tokenizer, shape = MazeTokenizer(tokenization_mode=mode, max_grid_size=6), np.array([6, 6])

    def make() -> int:
        maze = LatticeMazeGenerators.gen_dfs(shape)
        solved = SolvedMaze.from_lattice_maze(maze, maze.generate_random_path())
        tokenizer.encode(solved.as_tokens(tokenizer))
        return 1

    return make


def work(name: str, seeds: list[int], *, threads: int, compiled: bool) -> Work:
    if name not in TRAINING:
        return _open_spiel_game() if name == "othello_games" else _maze_dataset_maze()
    import torch

    torch.set_num_threads(threads)
    turns = cycle([_trainer(name, seed, compiled=compiled)[1] for seed in seeds])

    def steps() -> int:
        step = next(turns)
        for _ in range(4):
            step()
        return 4

    return steps
