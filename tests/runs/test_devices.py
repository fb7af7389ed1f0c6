"""Several devices and hosts, stood in for by CPU devices and by processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import toys

SCRIPT = Path(__file__).parents[1] / "copier.py"
ON_CPU = ["--workers=0", "--device=cpu", "--no-cache"]
on_gpu = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")


def losses(folder):
    return toys.load(folder)["loss"][:, 1:]


@pytest.mark.long
def test_seeds_and_batches_spread_over_devices_and_resume_on_others(toys_command):
    def run(out, devices, **environment):
        options = {"JAX_NUM_CPU_DEVICES": str(devices), "TOYS_CHECKPOINT_SECONDS": "0"}
        return toys_command("run", SCRIPT, *ON_CPU, "--out", out, **options, **environment)

    assert run("one", 1).returncode == 0
    # Two seeds on four devices: each seed's batch is split in two.
    assert "on 4 x cpu" in run("moved", 4, STOP_AT="4").stderr
    assert max(Path("moved").glob("checkpoints/*/seed-0/step-*")).name == "step-0000000003"
    assert (done := run("moved", 3)).returncode == 0, done.stderr
    np.testing.assert_allclose(losses("moved"), losses("one"), rtol=1e-4)
    assert not np.allclose(*losses("one"), rtol=1e-3)  # so that swapped seeds would show
    assert toys.load("moved").environment["trained_on"] == ["3 x cpu", "4 x cpu"]


@pytest.mark.long
def test_every_large_model_divides_its_arithmetic_among_devices():
    program = """
import jax, numpy as np
from toys.runs.loading.request import make_request
from toys.runs.runner import plan_for
from toys.training.devices import Layout

for name, job, changes in [
    ("othello-linear", "network", {"model.layers": 1, "train.batch_size": 64, "model.width": 64}),
    ("onion", "width-32", {"model.width": 32}),
    ("data-diversity", "n3-k1-32", {"train.batch_size": 64}),
]:
    program = plan_for(make_request(name, changes, "smoke")).program(job)
    steps = (program.compiled(Layout.of(1, jax.devices()[:n])).step for n in (1, 4))
    compiled = (step.lower(program.state, program.inputs, np.int32(0)).compile() for step in steps)
    whole, part = (each.cost_analysis()["flops"] for each in compiled)
    print(part / whole)
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    environment["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    shares = [float(line) for line in done.stdout.split()]
    assert len(shares) == 3, done.stderr.decode()
    assert max(shares) < 0.7  # a quarter, and the optimiser, which every device repeats


@pytest.mark.long
def test_two_hosts_match_one_device(toys_command):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-m", "toys", "run", SCRIPT, "--no-cache", "--out", "two"]
    hosts = [
        subprocess.Popen(
            [*command, "--hosts", f"{index}/2@{address}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"JAX_PLATFORMS": "cpu", "TOYS_CHECKPOINT_SECONDS": "0"},
        )
        for index in range(2)
    ]
    try:
        said = [host.communicate(timeout=400)[0] for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], said
    assert ["Finished" in text for text in said] == [True, False]
    assert toys.load("two").environment["trained_on"] == ["2 x cpu on 2 hosts"]
    assert toys_command("run", SCRIPT, *ON_CPU, "--out", "one").returncode == 0
    np.testing.assert_allclose(losses("two"), losses("one"), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", "tpu"], "finds no tpu"),
        (["--device", "cuda"], "no device 'cuda'"),
        (["--device", "gpu", "--workers", "2"], "Workers are CPU processes"),
        (["--hosts", "2/2@here:1"], "INDEX/COUNT@HOST:PORT"),
        (["--sbatch", "mem=1G"], "need --cluster slurm"),
    ],
)
@pytest.mark.skipif(jax.default_backend() == "tpu", reason="expects no TPU")
def test_what_is_not_here_is_refused_before_anything_is_written(
    line, toys_command, options, message
):
    done = toys_command("run", line, *options)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not Path("runs").exists()


@pytest.mark.long
@pytest.mark.empty_cache
def test_compiled_programs_are_kept_and_a_damaged_one_changes_no_result(line, toys_command):
    def run(out):
        done = toys_command("run", line, "--seeds=1", "--device=cpu", "--out", out)
        assert done.returncode == 0, done.stderr
        subprocess.run([sys.executable, "-m", "toys", "cache", "--clear", "models"], check=True)
        return done.stderr

    def programs():
        return {path: path.read_bytes() for path in Path("cache/programs").glob("*/jit__chunk*")}

    run("first")
    (path,) = before = programs()
    path.write_bytes(before[path][:100])
    assert "Warning" not in run("second")
    assert toys.load("second").metrics == toys.load("first").metrics


@pytest.mark.long
def test_the_cpu_works_beside_a_tpu_that_cannot_be_opened(line, toys_command):
    options = "--device=cpu", "--dry-run", "--seeds=1e1"
    done = toys_command("run", line, *options, JAX_PLATFORMS="tpu,cpu")
    assert (done.returncode, "each of 10 seeds" in done.stdout) == (0, True), done.stderr
    program = f"import toys; toys.estimate({str(line)!r}, device='cpu')"
    environment = os.environ | {"JAX_PLATFORMS": "tpu,cpu"}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


@on_gpu
def test_a_gpu_follows_the_cpu_and_repeats_itself_when_asked(toys_command):
    for out, options in [
        ("cpu", ON_CPU),
        ("first", ["--device=gpu", "--deterministic", "--no-cache"]),
        ("second", ["--device=gpu", "--deterministic", "--no-cache"]),
    ]:
        done = toys_command("run", SCRIPT, *options, "--out", out)
        assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(losses("first"), losses("second"))
    np.testing.assert_allclose(losses("first"), losses("cpu"), rtol=1e-2)
    cpu, gpu = (json.loads(Path(out, "run.json").read_bytes()) for out in ("cpu", "first"))
    assert cpu["identities"] == gpu["identities"]
    assert toys.load("first").environment["device"].startswith("gpu (")
