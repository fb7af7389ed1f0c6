"""Several hosts that train one model together, under `jax.distributed`.

All run the same command and see one folder. The first does everything that a lone host would, and
tells the others each training task, in which they then take their part.
"""

import os
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

from toys.errors import InputError, RunError
from toys.runs.execution.backends.local import Done, InProcess, OnStep
from toys.runs.execution.plan import Plan
from toys.runs.execution.tasks import TaskRunner, TrainTask
from toys.training.devices import ask_for_determinism

Stored = TypeVar("Stored")


def join(hosts: str, *, deterministic: bool) -> int:
    """Connect to the other hosts, and return this one's index.

    `auto` leaves it to JAX, which knows TPU pods, Slurm and Open MPI.
    """
    if deterministic:
        ask_for_determinism()
    options: dict[str, Any] = {}
    if hosts != "auto":
        given = re.fullmatch(r"(\d+)/(\d+)@(.+:\d+)", hosts)
        if not given or int(given[1]) >= int(given[2]):
            raise InputError(
                f"--hosts is auto, or INDEX/COUNT@HOST:PORT such as 0/2@node1:7000, not {hosts!r}."
            )
        options = {"process_id": int(given[1]), "num_processes": int(given[2])}
        # Without an address to bind, the first host would listen on every interface.
        options |= {"coordinator_address": given[3], "coordinator_bind_address": given[3]}
        options |= {"cluster_detection_method": "deactivate"}
    elif gpus := _gpus_of_a_lone_process():
        options = {"local_device_ids": list(range(gpus))}
    jax.config.update("jax_enable_preemption_service", False)  # which would swallow SIGTERM
    try:
        jax.distributed.initialize(**options)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join the other hosts: {error}") from None
    return int(jax.process_index())


def _gpus_of_a_lone_process() -> int:
    """How many GPUs this host has, if Slurm or Open MPI started only one process on it.

    Under those launchers JAX takes one GPU for each process, and would leave the others idle.
    """
    given = os.environ
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in given:
        alone = given["OMPI_COMM_WORLD_LOCAL_SIZE"] == "1"
    else:
        tasks = given.get("SLURM_STEP_NUM_TASKS") or given.get("SLURM_NTASKS")
        alone = bool(tasks) and tasks == given.get(
            "SLURM_STEP_NUM_NODES", given.get("SLURM_NNODES")
        )
    if not alone or "JAX_LOCAL_DEVICE_IDS" in given:
        return 0
    if (visible := given.get("CUDA_VISIBLE_DEVICES")) is not None:
        return len([each for each in visible.split(",") if each])
    return len(list(Path("/dev").glob("nvidia[0-9]*")))


def _broadcast(message: object = None) -> Any:
    """The first host's message, on every host."""
    content = np.frombuffer(pickle.dumps(message), np.uint8)
    size = int(broadcast_one_to_all(np.int32(len(content))))
    received = broadcast_one_to_all(np.resize(content, size).astype(np.int32))
    return pickle.loads(np.asarray(received, np.uint8).tobytes())


class Leader(InProcess):
    """The first host's pool, which has every host take part in each training task."""

    def wait(self, on_step: OnStep) -> Done:
        task = self._tasks[-1]
        if not isinstance(task, TrainTask):
            return super().wait(on_step)
        _broadcast((self._runner.setup(task), task))
        try:
            done = super().wait(on_step)
        except Exception as error:
            raise _OutOfStep(str(error)) from error
        if done.failure:
            raise _OutOfStep(done.failure)
        return done


class _OutOfStep(BaseException):
    """The others are inside a step, and can be told nothing. A sweep must not go on."""


def together(
    devices: list[Any], lead: Callable[[], Stored], load: Callable[[Path], Stored]
) -> Stored:
    """`lead` runs on the first host, and the others `load` what it leaves."""
    _broadcast()  # while all are here, since a first meeting soon times out
    if jax.process_index() == 0:
        try:
            outcome: Any = lead()
        except _OutOfStep as error:
            raise RunError(str(error)) from error.__cause__
        except Exception as error:
            _broadcast(f"The first host stopped: {error}")
            raise
        _broadcast(outcome.folder)
        return outcome  # type: ignore[no-any-return]
    plan = None
    while isinstance(message := _broadcast(), tuple):
        setup, task = message
        if not (setup.folder / "run.json").exists():
            raise RunError(
                f"The hosts must share the run's folder, and {setup.folder} is not here."
            )
        if plan is None or plan.arguments != setup.plan_arguments:
            plan = Plan(*setup.plan_arguments)  # kept, so that all hosts compile at the same times
        TaskRunner(plan, setup.folder, setup.identities, devices).do(task, lambda step: None)
    if isinstance(message, str):
        raise RunError(message)
    return load(message)
