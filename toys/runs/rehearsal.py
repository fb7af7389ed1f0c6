"""Trying a user's `measure` and `figures` on untrained models, before a long training."""

import inspect
import re
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import numpy as np

from toys.errors import InputError, RunError, explain
from toys.plotting.style import house_style
from toys.runs.execution.gather import gather
from toys.runs.execution.plan import Plan
from toys.runs.execution.progress import Progress
from toys.runs.execution.tasks import Unit, measure
from toys.runs.loading.request import Request
from toys.runs.loading.user_errors import UserCodeError
from toys.runs.reporting.drawing import charts_of
from toys.runs.results import read_results
from toys.runs.schema import save
from toys.training.job import Trained
from toys.training.program import Program

LONG_SECONDS = 30.0  # of a core. A shorter training shows a mistake soon enough by itself.
_WHATEVER_THE_WEIGHTS = (NameError, AttributeError, KeyError, TypeError, ImportError)


def rehearse(request: Request, plan: Plan, untrained: Iterable[Unit], progress: Progress) -> None:
    """Raise a mistake that training cannot cure. Only mention one that it might."""
    seconds = sum(plan.jobs[name].steps * plan.program(name).step_seconds for name, _ in untrained)
    if seconds < LONG_SECONDS or not request.experiment.rehearses:
        return
    progress.stage("trying measure and figures on untrained models")
    try:
        with warnings.catch_warnings(action="ignore"):
            _measure_and_draw(request, plan)
    except Exception as error:
        if not _is_certain(error) or _measured_only_sometimes(error, request):
            progress.say(f"{explain(error)}\nThat was with untrained models, so training goes on.")
            return
        note = "That was with untrained models. To skip this trial, set REHEARSE = False."
        if isinstance(error, InputError | RunError):
            raise InputError(f"{error}\n{note}") from error
        error.add_note(note)
        raise


def _is_certain(error: BaseException) -> bool:
    """Whether an error is of a name, a type or a shape, and so not of what a model has learned."""
    if isinstance(error, UserCodeError) and error.__cause__:
        error = error.__cause__
    if re.search(r"NoneType|NaN|\(0,\)", str(error)):  # what a search that found nothing leaves
        return False
    if isinstance(error, KeyError) and not all(isinstance(key, str) for key in error.args):
        return False  # a number that was looked up may have come from the weights
    of_a_shape = re.search(r"shape|dimension|too many indices", str(error))
    return isinstance(error, (*_WHATEVER_THE_WEIGHTS, InputError, RunError)) or bool(of_a_shape)


def _measured_only_sometimes(error: BaseException, request: Request) -> bool:
    """Whether a claim lacks a measurement that `measure` names, and so may give once trained."""
    if not (missing := re.search(r"'(?:[^']*/)?([^']*)', which was not measured", str(error))):
        return False
    try:
        source = inspect.getsource(request.experiment.method.measure)
    except (OSError, TypeError):
        return False
    return bool(re.search(rf"[\"'/]{re.escape(missing[1])}[\"']", source))


def _measure_and_draw(request: Request, plan: Plan) -> None:
    seed, trained = request.seeds[0], dict[str, Trained]()
    for name, job in plan.jobs.items():
        parents = {role: trained[parent].model for role, parent in job.parents.items()}
        trained[name] = as_if_trained(plan, name, seed, parents)
    with request.experiment.explaining_errors("measuring"):
        measured = dict.fromkeys(request.seeds, measure(plan, trained, seed))
    with TemporaryDirectory() as folder, house_style():
        save(*gather(request, measured, [], seconds=0, reused=0, environment={}), Path(folder))
        list(charts_of(read_results(folder, request.experiment.handle)))


def as_if_trained(plan: Plan, name: str, seed: int, parents: dict[str, Any]) -> Trained:
    """A job's untrained model, in the form that `measure` is given."""
    program, data = plan.program(name), plan.data(name, seed)
    model = program.untrained(seed, data, parents)
    snapshots = {step: model for step in program.job.snapshots if step <= program.job.steps}
    history, keys = _history_like(program), partial(program.step_key, seed)
    return Trained(model, data, history, snapshots, keys, partial(_same, model), seed)


def _same(model: object) -> object:
    return model


def _history_like(program: Program) -> dict[str, np.ndarray]:
    """A history with the names and shapes that training will give, and ones for its values."""
    stops = np.array(program.stops)
    rows = jax.tree.map(lambda each: np.ones((len(stops), *each.shape)), program.history_row)
    return {**rows, "step": stops}
