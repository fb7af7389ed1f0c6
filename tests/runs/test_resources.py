import subprocess
import sys

import psutil
import pytest

from toys import InputError
from toys.runs.execution.backends.processes import head_start, start_worker
from toys.runs.execution.resources import Resources, slurm_minutes


@pytest.mark.parametrize(
    ("time", "minutes"),
    [(90, 90), ("30:01", 31), ("8:00:00", 480), ("2-0", 2880), ("1-2:30", 1590), ("0-0:1:1", 2)],
)
def test_each_of_slurms_ways_to_write_a_time_is_read(time, minutes):
    assert slurm_minutes(time) == minutes


@pytest.mark.parametrize("time", ["2h", "0", "1:2:3:4", "-5"])
def test_any_other_time_is_refused_before_a_job_is_sent(time):
    with pytest.raises(InputError, match="such as 90"):
        Resources(cluster="slurm", sbatch={"time": time})


def test_a_worker_that_was_started_early_is_taken_once_or_else_stopped():
    def workers():
        mine = psutil.Process().children()
        return {p.pid for p in mine if "toys.runs.execution.backends.worker" in p.cmdline()}

    before = workers()
    with head_start(True):
        assert len(workers() - before) == 1
    assert workers() == before
    with head_start(True):
        (early,) = workers() - before
        taken = start_worker()
    with taken:
        assert (taken.pid, taken.poll()) == (early, None)
        taken.kill()


def test_a_workers_imports_start_no_device_so_that_its_flags_still_count():
    program = """
import orbax.checkpoint, toys.runs.execution.placement, toys.runs.execution.tasks
from toys.training.devices import ask_for_determinism
assert ask_for_determinism()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
