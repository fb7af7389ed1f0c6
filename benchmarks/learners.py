"""One training towards a goal, on one core. Only the library's own work is on the clock."""

import json
import math
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.goals import Forward, Goal, MazeGoal, OthelloGoal
from toys.models.sites import observe
from toys.runs.loading.request import Request, make_request
from toys.runs.runner import plan_for
from toys.training.checkpoints import Store
from toys.training.loop import Group, Member
from toys.training.program import Inputs

GOALS: dict[str, Callable[[Any], Goal]] = {
    "othello-linear": OthelloGoal,
    "maze-structure": MazeGoal,
}
_SCORINGS = 20


class Ours:
    """The experiment's own job in the training loop. Drawing its batches is on the clock."""

    def __init__(self, request: Request, goal: Goal, seed: int) -> None:
        began = time.process_time()
        plan = plan_for(request)
        inputs: Any = np.uint32(seed), plan.data(goal.job, seed), {}
        member = Member(Inputs(*inputs), Store(Path("no checkpoints"), ""))
        self._group = Group(plan.program(goal.job), [member], jax.devices()[:1])
        self._read = jax.jit(lambda model, x: observe(model, x, read="blocks.*.hook_resid_post"))
        self.seconds = time.process_time() - began

    def train_to(self, step: int) -> None:
        began = time.process_time()
        while (left := step - self._group.step) > 0:
            self._group.advance(min(left, self._group.program.chunk_steps), of_a_whole_chunk=False)
        self.seconds += time.process_time() - began

    def forward(self, tokens: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        logits, streams = self._read(self._group.state["model"], tokens)
        return np.asarray(logits), [np.asarray(each) for each in streams.values()]


class Theirs:
    """A PyTorch GPT under AdamW. Its batches are ready made, and it compiles off the clock."""

    def __init__(self, request: Request, goal: Goal, seed: int, *, compiled: bool) -> None:
        import torch

        from benchmarks.torch_models import Gpt

        torch.set_num_threads(1)
        torch.manual_seed(seed)
        s: Any = request.settings
        self._model, self._train = Gpt(goal.architecture), s.train
        self._model.initialise(s.model.embedding_scale, s.model.weight_scale)
        self._optimizer = self._model.authors_optimizer(s.train)
        self._loss = torch.compile(self._model) if compiled else self._model
        self._batches = (
            [torch.tensor(x if x.dtype == bool else x.astype(np.int64)) for x in batch]
            for batch in goal.batches(seed)
        )
        self._loss(*next(self._batches)).backward()
        self.seconds, self._step = 0.0, 0

    def train_to(self, step: int) -> None:
        import torch

        for batch in islice(self._batches, step - self._step):
            began = time.process_time()
            for group in self._optimizer.param_groups:
                group["lr"] = self._train.learning_rate * rate_factor(self._train, self._step)
            self._optimizer.zero_grad()
            self._loss(*batch).backward()
            if clip := self._train.clip_norm:
                torch.nn.utils.clip_grad_norm_(self._model.parameters(), clip, foreach=True)
            self._optimizer.step()
            self._step += 1
            self.seconds += time.process_time() - began

    def forward(self, tokens: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        import torch

        with torch.no_grad():
            logits, streams = self._model.read(torch.tensor(tokens.astype(np.int64)))
        return logits.numpy(), [each.numpy() for each in streams]


def rate_factor(train: Any, step: int) -> float:
    """Othello-GPT's warm-up and cosine with a floor of a tenth, or the mazes' constant rate."""
    warmup = round(train.warmup * train.steps)
    if step < warmup:
        return (step + 1) / int(warmup)
    done = (step - warmup) / max(train.steps - warmup, 1)
    return max((1 + math.cos(math.pi * done)) / 2, 0.1) if train.schedule == "cosine" else 1.0


def learn(experiment: str, changes: dict[str, Any], side: str, seed: int) -> dict[str, Any]:
    """Train until the goal is met or the steps end. Gives the last scores and their cost."""
    request = make_request(experiment, changes)
    settings: Any = request.settings
    goal, steps = GOALS[experiment](settings), settings.train.steps
    learner: Ours | Theirs
    if side == "ours":
        learner = Ours(request, goal, seed)
    else:
        learner = Theirs(request, goal, seed, compiled=side == "compiled")
    for index in range(1, _SCORINGS + 1):
        learner.train_to(step := steps * index // _SCORINGS)
        forward: Forward = learner.forward
        scores = {name: round(float(value), 4) for name, value in goal.scores(forward).items()}
        found = {"step": step, "minutes": round(learner.seconds / 60, 2), **scores}
        print(side, found, file=sys.stderr)
        if reached := all(scores[name] >= least for name, least in goal.needs.items()):
            break
    return found | {"reached": reached}


if __name__ == "__main__":
    print(json.dumps(learn(**json.loads(sys.argv[1]))))
