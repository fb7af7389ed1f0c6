"""Through submitit's local executor, or through Slurm itself if TOYS_TEST_SLURM is set."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import toys

pytest.importorskip("submitit")
CLUSTER = "slurm" if os.environ.get("TOYS_TEST_SLURM") else "local"
# So slow a rate that the final slope remembers the noise of every step.
LONG = ["train.steps=300000", "train.learning_rate=1e-6", "--seeds=1", "--no-cache"]
pytestmark = [pytest.mark.long, pytest.mark.optimised]


def jobs_in(folder):
    """The Python processes that do this folder's tasks."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = process.cmdline()
            if words[2:4] == ["-m", "submitit.core._submit"] and str(folder.resolve()) in words[-1]:
                found.append(process)
    return found


@pytest.fixture
def midway(line):
    process = subprocess.Popen(
        [sys.executable, "-m", "toys", "run", line, *LONG, "--cluster", CLUSTER, "--out", "far"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TOYS_CHECKPOINT_SECONDS": "0.1"},
    )
    while not list(Path("far").glob("checkpoints/line/*/step-*[1-9]*")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    (job,) = jobs_in(Path("far"))
    yield process, job
    process.terminate()
    process.communicate()


def test_a_pre_empted_job_resumes_to_the_numbers_of_a_local_run(midway, line, toys_command):
    process, job = midway
    job.send_signal(signal.SIGUSR2)
    job.wait(60)
    assert not list(Path("far").glob("checkpoints/line/*/step-*300000"))
    said = process.communicate(timeout=600)[1]
    assert process.returncode == 0, said
    assert toys_command("run", line, *LONG, "--device=cpu", "--out", "near").returncode == 0
    far, near = toys.load("far"), toys.load("near")
    assert (far.metrics, far.environment["cluster"]) == (near.metrics, CLUSTER)
    np.testing.assert_array_equal(far["loss"], near["loss"])
    assert not list(Path("far").glob("cluster-*"))


def test_a_killed_job_is_named_with_its_log(midway):
    process, job = midway
    job.kill()
    said = process.communicate(timeout=600)[1]
    assert process.returncode == 1
    assert "on line, seed 0; see " in said
    assert Path(said.rpartition("; see ")[2].partition(".\n")[0]).exists()


def test_a_job_that_starts_after_the_code_has_changed_trains_nothing(midway, line, rewrite):
    process, job = midway
    rewrite(line, "np.float32(s.slope)", "np.float32(-s.slope)")
    job.send_signal(signal.SIGUSR2)
    assert "changed while this ran" in process.communicate(timeout=600)[1]
    assert not list(Path("far").glob("checkpoints/line/*/step-*300000"))


def test_a_measuring_job_at_its_time_limit_stops_no_other(line, rewrite):
    # What submitit's signal handler raises there.
    timeout = """
    if trained["line"].seed == 0:
        from submitit.core.utils import UncompletedJobError

        raise UncompletedJobError("Job not requeued because: timed-out too many times.")
    open("measured", "w").close()
    line = trained"""
    rewrite(line, "\n    line = trained", timeout)
    with pytest.raises(toys.RunError, match=r"time limit, which --sbatch time=.* seed 0"):
        toys.run(line, seeds=2, workers=1, cluster=CLUSTER, progress=False)
    assert Path("measured").exists()


def test_a_sweeps_cells_are_queued_together_and_share_their_models(line, rewrite, capsys):
    rewrite(
        line,
        "    train: Train",
        '    gain: float = setting(1.0, "Only measured")\n    train: Train',
    )
    rewrite(line, '"slope": line.model', '"slope": s.gain * line.model')
    swept = toys.sweep(line, {"gain": [1, 2]}, seeds=1, workers=2, cluster=CLUSTER)
    said = capsys.readouterr().err
    assert said.index("Cell 2 of 2") < said.index("drawing figures")
    assert [run["slope"][0] for run in swept.runs] == pytest.approx([3, 6], abs=0.1)
    assert sum(run.reused for run in swept.runs) == 2
