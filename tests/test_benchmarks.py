"""That the benchmarks compare like with like. Nothing here is judged by its time."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from benchmarks.accelerator import Commands
from benchmarks.baselines import disagreement
from benchmarks.utilisation import othello_flops
from benchmarks.workloads import TRAINING
from toys.training.fingerprint import named_leaves

ROOT = Path(__file__).parents[1]


@pytest.mark.long
@pytest.mark.parametrize("name", TRAINING)
def test_pytorch_computes_the_same_loss_and_gradients(name):
    apart = disagreement(name)
    assert apart["loss"] < 1e-5
    assert apart["gradient"] < 1e-3


def test_the_counted_operations_are_about_six_for_each_weight_and_token():
    plan = TRAINING["transformer"].plan
    leaves = named_leaves(plan.program("network").model)
    weights = sum(leaf.size for name, leaf in leaves.items() if "weight" in name)
    assert 1 < othello_flops(plan.settings) / (6 * weights * 64 * 59) < 1.1


@pytest.mark.long
@pytest.mark.optimised
def test_the_command_prints_each_ratio_with_its_raw_figures():
    command = ["-m", "benchmarks", "othello_games", "--json", "--rounds=1", "--seconds=0.01"]
    printed = json.loads(subprocess.check_output([sys.executable, *command], cwd=ROOT))
    rates = printed["raw"]["othello_games"]["rates_per_second"]
    assert printed["ratios"] == {"othello_games": rates["ours"][0] / rates["processes"][0]}


@pytest.mark.skipif(jax.default_backend() == "tpu", reason="expects no TPU")
def test_the_accelerator_command_says_when_there_is_none():
    command = [sys.executable, "-m", "benchmarks.accelerator", "--device=tpu"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "finds no tpu" in done.stderr) == (2, True)


def test_commands_that_fail_or_overrun_are_reported(tmp_path):
    commands = Commands(tmp_path, seconds=600)
    commands.start("fine", "platform")
    commands.start("broken", "no_such_module")
    commands.wait()
    commands.deadline = 0
    commands.start("endless", "timeit", "while True: pass")
    commands.wait()
    assert commands.outcomes == {
        "fine": "done",
        "broken": "failed, with status 1",
        "endless": "out of time",
    }
    assert "no_such_module" in (tmp_path / "broken.log").read_text()
