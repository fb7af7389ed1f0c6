"""Running tasks as Slurm jobs, through submitit. They meet in the run's folder."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import submitit

from toys.errors import RunError
from toys.runs.execution.backends import sbatch
from toys.runs.execution.backends.local import Done, OnStep
from toys.runs.execution.backends.processes import Compiling, environment_for
from toys.runs.execution.backends.replies import OUT_OF_MEMORY, raise_if_fatal, reply_for
from toys.runs.execution.placement import placed
from toys.runs.execution.resources import Resources, slurm_minutes
from toys.runs.execution.tasks import RunnerSetup, Task, TaskRunner, TrainTask
from toys.runs.storage.digests import refuse_changed_code, source_digest

_MINUTES = 60  # training that needs longer is requeued and resumes, which measuring cannot
_MOST_TIMEOUTS = 10_000
_TIMED_OUT = "reached its time limit, which --sbatch time=MINUTES raises,"
_LOOK_SECONDS = 15
_SPARE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class ClusterTask:
    """A task with all that a Slurm job needs to carry it out."""

    setup: RunnerSetup
    task: Task
    resources: Resources
    source: str  # a digest of the code as planned, since a job imports whatever is there by now

    def __call__(self) -> tuple[str, Any]:
        """The same replies as a worker's."""
        try:
            with placed(self.resources) as placement:
                runner = self.setup.open(placement.devices)
                refuse_changed_code(self.source, source_digest(runner.plan.experiment))
                return "done", runner.do(self.task, lambda step: None)
        except Exception as error:
            return ("died", _TIMED_OUT) if _is_timeout(error) else reply_for(error)

    def checkpoint(self) -> Any:
        """Called on pre-emption or at the time limit. The task's checkpoints hold its progress."""
        return submitit.helpers.DelayedSubmission(self)


class Cluster:
    """A pool that sends each task to Slurm through submitit."""

    def __init__(self, count: int, resources: Resources, compiling: Compiling, source: str) -> None:
        self._count, self._resources, self._source = count, resources, source
        self._environment = environment_for(compiling)
        if resources.accelerated:
            self._environment = {"PYTHONPATH": self._environment["PYTHONPATH"]}
        # submitit clears Slurm's variables, so that one job can submit others.
        self._environment |= sbatch.passed_variables(resources.sbatch)
        self._jobs: dict[Task, Any] = {}
        self._logs: Path | None = None
        self._keep_logs = False
        self._looked_at, self._gone, self._dead = time.monotonic(), set[str](), set[str]()

    @property
    def idle(self) -> int:
        return self._count - len(self._jobs)

    def prepare(self, runner: TaskRunner) -> None:
        self._runner = runner
        # A new folder, so that no pickle that came with the run's folder is ever read.
        self._logs = Path(tempfile.mkdtemp(prefix="cluster-", dir=runner.folder.resolve()))

    def submit(self, task: Task) -> None:
        there = replace(self._resources, cluster=None, sbatch={}, workers=0)
        cluster_task = ClusterTask(self._runner.setup(task), task, there, self._source)
        try:
            with submitit.helpers.clean_env(), _exported(self._environment):
                self._jobs[task] = self._executor(task).submit(cluster_task)
        except submitit.core.utils.FailedJobError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise RunError(f"Slurm refused the job for {task}: {reason}") from None

    def wait(self, on_step: OnStep) -> Done | None:
        for task, job in self._jobs.items():
            if job.paths.result_pickle.exists():
                del self._jobs[task]
                try:
                    kind, content = job.result()
                except submitit.core.utils.UncompletedJobError:
                    kind, content = "died", "was stopped"
                raise_if_fatal(kind, content, f"Job {job.job_id}", task)
                return Done(task, content) if kind == "done" else self._died(task, job, content)
        for task in self._vanished():
            return self._died(task, self._jobs.pop(task), "died")
        return None

    def _died(self, task: Task, job: Any, how: str) -> Done:
        self._keep_logs = True
        failure = f"Job {job.job_id} {how} on {task}; see {job.paths.stdout}."
        return Done(task, {}, failure, out_of_memory=how == OUT_OF_MEMORY)

    def _vanished(self) -> list[Task]:
        """Those whose jobs were gone at two looks in a row, since a result may be slow to show.

        submitit's own test needs Slurm's accounting, and takes a suspended job for a dead one.
        """
        local = self._resources.cluster == "local"
        if time.monotonic() - self._looked_at > (1 if local else _LOOK_SECONDS):
            self._looked_at, ids = time.monotonic(), {job.job_id for job in self._jobs.values()}
            assert self._logs
            self._logs.touch()  # which makes NFS look for new files in it
            if local:
                gone = {job.job_id for job in self._jobs.values() if job.done()}
            else:
                queue = self._ask_slurm("squeue", "--me", "--all", "--noheader", "--format=%i")
                gone = set() if queue.returncode else ids - set(queue.stdout.split())
            self._gone, self._dead = gone, gone & self._gone
        return [task for task, job in self._jobs.items() if job.job_id in self._dead]

    def close(self) -> None:
        jobs, self._jobs = list(self._jobs.values()), {}
        if jobs and self._resources.cluster == "slurm":
            self._ask_slurm("scancel", *(job.job_id for job in jobs))
        else:
            for job in jobs:
                job.cancel()
        self._keep_logs |= bool(jobs)
        if self._logs and not self._keep_logs:
            shutil.rmtree(self._logs, ignore_errors=True)

    def _executor(self, task: Task) -> Any:
        assert self._logs
        local, gpus = self._resources.cluster == "local", int(self._resources.device == "gpu")
        executor = (submitit.LocalExecutor if local else submitit.SlurmExecutor)(
            self._logs, max_num_timeout=_MOST_TIMEOUTS if isinstance(task, TrainTask) else 0
        )
        executor.update_parameters(stderr_to_stdout=True)
        if local:
            executor.update_parameters(timeout_min=60 * 24 * 365, gpus_per_node=gpus)
            return executor
        given, name = self._resources.sbatch, f"toys-{self._runner.plan.experiment.name}"
        memory = _SPARE_BYTES + 2 * self._runner.memory_bytes(task)
        executor.update_parameters(
            # submitit tells a timeout from a pre-emption by these minutes.
            time=slurm_minutes(sbatch.chosen(given).get("time", _MINUTES)),
            additional_parameters=sbatch.script_options(given, name, memory, gpu=bool(gpus)),
        )
        return executor

    def _ask_slurm(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run squeue or scancel on the jobs' cluster, without the filters of a user's profile."""
        clusters = sbatch.chosen(self._resources.sbatch).get("clusters")
        command = [program, *([f"--clusters={clusters}"] if clusters else []), *arguments]
        plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
        return subprocess.run(command, capture_output=True, text=True, check=False, env=plain)


def _is_timeout(error: BaseException | None) -> bool:
    """submitit raises this from its signal handler, wherever the task happens to be."""
    while error and not isinstance(error, submitit.core.utils.UncompletedJobError):
        error = error.__cause__ or error.__context__
    return error is not None


@contextmanager
def _exported(variables: dict[str, str]) -> Iterator[None]:
    """A job inherits the environment of the command that submits it."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
