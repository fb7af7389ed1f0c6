"""What can go wrong around a run, done to the real command in real processes."""

import ctypes
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import toys

resource = pytest.importorskip("resource", reason="uses POSIX signals and limits")
# So slow a rate that the final slope remembers the noise of every step.
LONG = ["train.steps=30000", "train.learning_rate=5e-6", "--seeds=2", "--device=cpu"]
# A shell starts background jobs, perhaps these tests, with Ctrl-C ignored.
LAUNCH = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import toys.__main__"
PAUSES = """
def pausing(function):
    def paused(*arguments):
        if Path(f"pause-{function.__name__}").exists():
            Path(f"pause-{function.__name__}").rename("paused")
            hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # like XLA, deaf to signals
        return function(*arguments)

    return paused


import hashlib
from pathlib import Path
measure, figures = pausing(measure), pausing(figures)
"""


def launch(line, *options, every=0, out="cut", **how):
    return subprocess.Popen(
        [sys.executable, "-c", LAUNCH, "run", line, *LONG, "--out", out, *options],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TOYS_CHECKPOINT_SECONDS": str(every)},
        **how,
    )


def finish(process, status=0):
    said = process.communicate(timeout=600)[1]
    assert process.returncode == status, said
    assert "Traceback" not in said
    return said


def stored(folder):
    """Everything that a reader would cite."""
    figures = {path.name: path.read_bytes() for path in Path(folder, "figures").glob("[!.]*")}
    results = toys.load(folder)
    return results.metrics, results["loss"].tobytes(), figures


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    finish(launch(Path(__file__).parents[1] / "line.py", "--no-cache", every=30, out=folder))
    return folder


@pytest.fixture
def until(line):
    """Starts the command, and gives it and its workers once some file exists."""
    started = []
    with line.open("a") as file:
        file.write(PAUSES)

    def start(pattern="cut/checkpoints/line/*/step-*[1-9]*", *options, every=0):
        started.append(process := launch(line, *(options or ["--workers=2"]), every=every))
        while not exists(pattern):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        return process, psutil.Process(process.pid).children()

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


def exists(pattern):
    with suppress(OSError):  # folders come and go as it looks
        return any(Path().glob(pattern))
    return False


def assert_gone(workers):
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_a_run_killed_in_each_stage_ends_as_an_undisturbed_one(until, line, undisturbed):
    for moment in ("training", "saving", "measure", "figures"):
        if moment == "training":
            process, workers = until()
        elif moment == "saving":
            drafts = {path.name for path in Path("cut").glob("checkpoints/*/*/draft-*")}
            process, workers = until("cut/checkpoints/double/*/draft-*/checkpoint/*", every=30)
            assert not any(exists(f"cut/checkpoints/*/*/{name}") for name in drafts)
        else:
            Path(f"pause-{moment}").touch()
            process, workers = until("paused", every=30)
            Path("paused").unlink()
        process.kill()
        assert_gone(workers)
        assert not exists("cut/figures/*.pdf")
    assert "damaged" not in finish(launch(line))
    assert stored("cut") == stored(undisturbed)


@pytest.mark.slow
@pytest.mark.parametrize("trial", range(50))
def test_a_run_killed_at_a_random_moment(trial, until, line, undisturbed):
    process, workers = until("cut", "--workers=1", every=0.1)
    time.sleep(random.Random(trial).uniform(0, toys.load(undisturbed).seconds))
    process.kill()
    assert_gone(workers)
    assert "damaged" not in finish(launch(line, "--workers=1", every=30))
    assert stored("cut") == stored(undisturbed)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_stopped_run_leaves_no_worker_and_says_how_to_resume(until, name):
    process, workers = until()
    process.send_signal(signal.Signals[name])
    assert finish(process, 130).count("same command to resume") == 1
    assert len(workers) == 2
    assert_gone(workers)


def test_a_run_stops_even_inside_a_long_native_call(until):
    Path("pause-measure").touch()
    process, _ = until("paused", "--workers=0", every=30)
    time.sleep(1)
    process.terminate()
    assert finish(process, 130).count("same command to resume") == 1


def test_a_dead_worker_is_named_and_the_other_seed_is_finished(until, line, undisturbed):
    process, workers = until("cut/checkpoints/line/seed-1/step-*[1-9]*", every=0.01)
    workers[1].kill()
    assert "died (status -9) on line, seed 1" in finish(process, 1)
    assert_gone(workers)
    assert exists("cut/checkpoints/double/seed-0/step-*40")
    assert "2 jobs to train" in finish(launch(line, every=30))
    assert stored("cut") == stored(undisturbed)


def test_running_out_of_memory_names_the_job(line):
    with line.open("a") as file:
        file.write("measure = lambda *_: np.empty(2**58, np.uint8)\n")
    said = finish(launch(line, "--workers=1", every=30), 1)
    assert all(f"ran out of memory on measurements, seed {seed}" in said for seed in (0, 1))


def full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))


def without_privilege():
    """The superuser would write to a read-only folder, unless that capability is dropped."""
    if os.geteuid() == 0:
        drop_capability, override_permissions = 24, 1
        assert ctypes.CDLL(None).prctl(drop_capability, override_permissions) == 0


def test_a_full_or_read_only_disk_gets_one_line_and_loses_nothing(line, undisturbed):
    def files():
        return {p: p.read_bytes() for p in Path("cut").rglob("*") if p.is_file()}

    def last_line(status, before_start):
        command = launch(line, "--no-cache", every=30, preexec_fn=before_start)
        lines = finish(command, status).splitlines()
        (said,) = (each for each in lines if not each.startswith(("[", "Running")))
        assert {path: kept[path] for path in kept if path.name != "run.json"}.items() <= (
            files().items()
        )
        return said

    finish(launch(line, "--seeds=1", "--no-cache", every=30))
    kept = files()
    assert last_line(1, full_disk).startswith("Error: File too large: ")
    Path("cut").chmod(0o555)
    assert "Permission denied" in last_line(1, without_privilege)
    Path("cut").chmod(0o755)
    finish(launch(line, "--no-cache", every=30))
    assert stored("cut") == stored(undisturbed)


def test_damage_is_named_and_never_used(until, line, undisturbed):
    process, workers = until("cut/checkpoints/line/seed-0/step-*[5-9]00", "--workers=1")
    process.kill()
    assert_gone(workers)
    *_, earlier, newest = sorted(Path("cut").glob("checkpoints/line/seed-0/step-*"))
    os.truncate(newest / "history.npz", 100)
    process = launch(line, "--workers=1", every=30)
    assert f"{newest} is damaged" in finish(process)
    assert earlier.name > "step-0000000000"
    assert stored("cut") == stored(undisturbed)

    # One bit of the weights, in the run and in the cache; and the measured arrays.
    for folder in (Path("cut/checkpoints/line/seed-1"), *Path("cache/models").iterdir()):
        largest = max(folder.glob("step-*/arrays/**/d/*"), key=lambda path: path.stat().st_size)
        content = bytearray(largest.read_bytes())
        content[len(content) // 2] ^= 1
        largest.write_bytes(content)
    os.truncate("cut/arrays.npz", 300)
    with pytest.raises(toys.InputError, match=r"arrays\.npz is damaged"):
        toys.load("cut")["loss"]
    said = finish(launch(line, every=30))
    assert "seed-1/step-0000030000 is damaged" in said
    assert f"{Path('cache/models').resolve()}" in said
    assert stored("cut") == stored(undisturbed)


def test_a_second_command_is_refused_but_a_second_run_shares_the_cache(until, line, undisturbed):
    Path("pause-figures").touch()
    other = launch(line, "--workers=1", every=30, out="other")
    process, _ = until("paused", "--workers=1", every=30)
    # Whichever run did not reach the pause goes on to its end.
    while process.poll() is None and other.poll() is None:
        time.sleep(0.1)
    held, ended = ("cut", "other") if process.poll() is None else ("other", "cut")
    try:
        said = finish(launch(line, out=held), 2)
    finally:
        other.kill()
        other.communicate()
    assert "Another command is running" in said
    assert "loading JAX" not in said
    assert toys.load(held).metrics == toys.load(ended).metrics == toys.load(undisturbed).metrics


def test_a_moved_run_takes_more_seeds_and_drops_its_old_figures(line, undisturbed):
    moved = Path(shutil.copytree(undisturbed, "elsewhere [é]"))
    for name in ("loss.svg", "mine.svg"):
        (moved / "figures" / name).write_text("of two seeds")
    assert "2 jobs to train" in finish(launch(line, "--seeds=3", every=30, out=moved))
    assert toys.load(moved).metrics["slope"][:2] == toys.load(undisturbed).metrics["slope"]
    assert [path.name for path in moved.glob("figures/*.svg")] == ["mine.svg"]


def test_a_newer_format_is_refused_untouched(line, undisturbed, toys_command):
    shutil.copytree(undisturbed, "cut")
    for path in (Path("cut/run.json"), Path("cut/results.json")):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    assert "in format 2" in finish(launch(line), 2)
    assert "Upgrade toyworlds" in toys_command("plot", "cut").stderr
    assert json.loads(Path("cut/run.json").read_text())["format"] == 2
