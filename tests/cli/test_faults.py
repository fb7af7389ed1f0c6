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
from pathlib import Path

import psutil
import pytest

import toys

pytestmark = [pytest.mark.long, pytest.mark.optimised]
resource = pytest.importorskip("resource", reason="uses POSIX signals and limits")
# So slow a rate that the final slope remembers the noise of every step.
LONG = ["train.steps=30000", "train.learning_rate=5e-6", "--seeds=2", "--device=cpu"]
# A shell starts background jobs, perhaps these tests, with Ctrl-C ignored.
LAUNCH = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import toys.__main__"
LINE = Path(__file__).parents[1] / "line.py"
PAUSES = """
import hashlib, os
from contextlib import suppress
from pathlib import Path
from toys.training import checkpoints


def pause(place):
    with suppress(FileNotFoundError):
        Path(f"pause-{place}").rename("taken")
        Path("pid").write_text(str(os.getpid()))
        Path("pid").rename("paused")
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # like XLA, deaf to signals


def pausing(function):
    return lambda *arguments: pause(function.__name__) or function(*arguments)


def write_and_pause(folder, arrays, write=checkpoints._write_arrays):
    write(folder, arrays)
    if arrays["step"] == 500:
        pause(folder.parents[2].name)


def save_early_steps(store, checkpoint, finished, save=checkpoints.Store.save):
    if finished or checkpoint.step in (300, 400, 500):
        save(store, checkpoint, finished=finished)


measure, figures = pausing(measure), pausing(figures)
checkpoints._write_arrays = write_and_pause
checkpoints.Store.save = save_early_steps
"""


def launch(line, *options, every=0, out="cut", command="run", **how):
    return subprocess.Popen(
        [sys.executable, "-c", LAUNCH, command, line, *LONG, "--out", out, *options],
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
def undisturbed(tmp_path_factory, users_flags):
    folder = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_FLAGS", users_flags)
        finish(launch(LINE, "--no-cache", every=30, out=folder))
    return folder


@pytest.fixture
def paused(line):
    """Starts the command, and holds it in `measure` or `figures`, or halfway through saving step
    500 of a seed. Gives it, its workers, and the process that is held."""
    with line.open("a") as file:
        file.write(PAUSES)
    started = []

    def start(place, *options, **how):
        Path(f"pause-{place}").touch()
        every = 0 if place.startswith("seed") else 30
        started.append(process := launch(line, *options, every=every, **how))
        while not Path("paused").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        held = psutil.Process(int(Path("paused").read_text()))
        Path("paused").unlink()
        return process, psutil.Process(process.pid).children(), held

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


def exists(pattern):
    return any(Path().glob(pattern))


def assert_gone(workers):
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_a_run_killed_in_each_stage_ends_as_an_undisturbed_one(paused, line, undisturbed):
    for place in ("seed-0", "measure", "figures"):
        process, workers, _ = paused(place, "--workers=2")
        process.kill()
        assert_gone(workers)
        assert exists("cut/checkpoints/line/seed-0/draft-*") == (place == "seed-0")
        assert not exists("cut/figures/*.pdf")
    assert "damaged" not in finish(launch(line))
    assert stored("cut") == stored(undisturbed)


def test_a_run_killed_before_any_job_ends_keeps_the_time_it_took(paused):
    process, _, _ = paused("seed-0", "--workers=0")
    process.kill()
    assert json.loads(Path("cut/run.json").read_text())["seconds"] > 0


def test_a_killed_sweep_resumes_and_one_whose_code_changes_stops(paused, line, undisturbed):
    how = {"command": "sweep", "out": "swept"}
    process, workers, _ = paused("measure", "slope=3,2", **how)
    process.kill()
    assert_gone(workers)
    finish(launch(line, "slope=3,2", every=30, **how))
    assert toys.load_sweep("swept").runs[0].metrics == toys.load(undisturbed).metrics

    with line.open("a") as file:
        file.write("figures = lambda *_: Path(__file__).write_text('# edited') and ()\n")
    assert "changed while this ran" in finish(launch(line, "slope=3,2", every=30, **how), 1)
    assert not Path("swept/metrics.csv").exists()


@pytest.fixture(scope="module")
def whole_seconds(tmp_path_factory):
    folder, began = tmp_path_factory.mktemp("timed"), time.monotonic()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOYS_CACHE_DIR", str(folder / "cache"))
        finish(launch(LINE, "--workers=1", every=0.1, out=folder / "run"))
    return time.monotonic() - began


@pytest.mark.slow
@pytest.mark.parametrize("trial", range(50))
def test_a_run_killed_at_a_random_moment(trial, line, undisturbed, whole_seconds):
    process = launch(line, "--workers=1", every=0.1)
    time.sleep(random.Random(trial).uniform(0.1, 1) * whole_seconds)
    workers = psutil.Process(process.pid).children()
    process.kill()
    print("Killed after:", process.communicate()[1].splitlines()[-1:], process.returncode)
    assert_gone(workers)
    assert "damaged" not in finish(launch(line, "--workers=1", every=30))
    assert stored("cut") == stored(undisturbed)


@pytest.mark.parametrize(("name", "count"), [("SIGINT", 2), ("SIGTERM", 2), ("SIGTERM", 0)])
def test_a_stopped_run_leaves_no_worker_and_says_how_to_resume(paused, name, count):
    """With no workers, the signal arrives inside a call that would take many minutes."""
    process, workers, _ = paused("seed-0", f"--workers={count}")
    process.send_signal(signal.Signals[name])
    process.wait(60)
    assert finish(process, 130).count("same command to resume") == 1
    assert len(workers) == count
    assert_gone(workers)


def test_a_dead_worker_is_named_and_the_other_seed_is_finished(paused, line, undisturbed):
    process, workers, held = paused("seed-1", "--workers=2")
    held.kill()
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

    def last_line(status, before_start, *flags):
        command = launch(line, "--no-cache", *flags, every=30, preexec_fn=before_start)
        lines = finish(command, status).splitlines()
        (said,) = (each for each in lines if not each.startswith(("[", "Running")))
        assert {path: kept[path] for path in kept if path.name != "run.json"}.items() <= (
            files().items()
        )
        return said

    finish(launch(line, "--seeds=1", "--no-cache", every=30))
    kept = files()
    assert last_line(1, full_disk).startswith("Error: File too large: ")
    assert last_line(1, full_disk, "--workers=0").startswith("Error: File too large: ")
    Path("cut").chmod(0o555)
    assert "Permission denied" in last_line(1, without_privilege)
    Path("cut").chmod(0o755)
    finish(launch(line, "--no-cache", every=30))
    assert stored("cut") == stored(undisturbed)


def test_damage_is_named_and_never_used(paused, line, undisturbed):
    def kill_while_saving():
        process, workers, _ = paused("seed-0", "--workers=1")
        process.kill()
        assert_gone(workers)
        earlier, newest = sorted(Path("cut").glob("checkpoints/line/seed-0/step-*"))
        return process.stderr.read(), (earlier / "arrays/_CHECKPOINT_METADATA").read_text(), newest

    _, earlier, newest = kill_while_saving()
    os.truncate(newest / "history.npz", 100)
    said, still_earlier, _ = kill_while_saving()
    assert f"{newest} is damaged" in said
    assert still_earlier == earlier  # which holds the time of its writing
    finish(launch(line, every=30))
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


def test_a_second_command_on_a_folder_is_refused_at_once(paused, line, toys_command):
    paused("figures")
    said = finish(launch(line), 2)
    assert "Another command is running in cut" in said
    assert "loading JAX" not in said
    assert "Another command" in toys_command("plot", "cut", "--experiment", line).stderr


def test_two_runs_share_the_cache(line, undisturbed):
    for process in [launch(line, "--workers=1", every=30, out=out) for out in "ab"]:
        assert "Warning" not in finish(process)
    assert stored("a") == stored("b") == stored(undisturbed)
    assert len(toys.cache()["models"]) == 4


def test_a_moved_run_takes_more_seeds_and_drops_its_old_figures(line, undisturbed, toys_command):
    moved = Path(shutil.copytree(undisturbed, "elsewhere [é]"))
    toys_command("plot", moved, "--experiment", line, "--format", "svg")
    shutil.copy(moved / "figures/loss.svg", moved / "figures/mine.svg")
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
