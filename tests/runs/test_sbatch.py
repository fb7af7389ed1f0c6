"""What Slurm's commands are given, seen by stand-ins for them; and what JAX is told of hosts."""

import json
import os
import sys
from pathlib import Path

import jax
import pytest

import toys
from toys.runs.execution.backends import hosts, slurm

STAND_IN = """
import json, os, sys
name = os.path.basename(sys.argv[0])
script = open(sys.argv[1]).read() if name == "sbatch" else ""
with open(name + ".json", "w") as file:
    json.dump({"arguments": sys.argv[1:], "script": script, "variables": dict(os.environ)}, file)
print("Submitted batch job 7 on cluster far" if name == "sbatch" else "")
"""


@pytest.fixture
def submit(line, monkeypatch):
    """Sends one job, which never shows in the queue, and returns what each command was given."""
    Path("bin").mkdir()
    for name in ("sbatch", "squeue", "scancel", "sacct", "srun"):
        Path("bin", name).write_text(f"#!{sys.executable} -S\n{STAND_IN}")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "_LOOK_SECONDS", 0)

    def run(sbatch, device=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(toys.RunError, match="Job 7 died"):
            toys.run(line, seeds=1, cluster="slurm", sbatch=sbatch, device=device, progress=False)
        return [json.loads(Path(f"{name}.json").read_text()) for name in ("sbatch", "squeue")]

    return run


def test_sbatchs_variables_reach_it_unless_an_option_replaces_them(submit):
    variables = {"SBATCH_ACCOUNT": "lab", "SBATCH_QOS": "low", "SBATCH_PARTITION": "long"}
    variables |= {
        "SBATCH_TIMELIMIT": "2:00:00",
        "SBATCH_MEM_PER_CPU": "9G",
        "SBATCH_EXPORT": "NONE",
    }
    sbatch, _ = submit({"partition": "short"}, **variables)
    passed = {name for name in variables if name in sbatch["variables"]}
    assert passed == variables.keys() - {"SBATCH_PARTITION", "SBATCH_EXPORT"}
    assert {"--partition=short", "--time=120"} <= set(sbatch["script"].split())
    assert "--mem=" not in sbatch["script"]


def test_options_that_exclude_ours_or_name_a_cluster_work(submit):
    options = {"cpus-per-gpu": 8, "clusters": "far", "exclusive": ""}
    sbatch, squeue = submit(options, device="gpu", SQUEUE_STATES="PD")
    assert {"--cpus-per-gpu=8", "--exclusive", "--gres=gpu:1"} <= set(sbatch["script"].split())
    assert "--cpus-per-task" not in sbatch["script"]
    assert "--clusters=far" in squeue["arguments"]
    assert "SQUEUE_STATES" not in squeue["variables"]


@pytest.mark.parametrize(
    ("launcher", "wanted"),
    [
        ({"SLURM_NTASKS": "2", "SLURM_NNODES": "2"}, {"local_device_ids": [0, 1, 2, 3]}),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "1"}, {"local_device_ids": [0, 1, 2, 3]}),
        ({"SLURM_NTASKS": "8", "SLURM_NNODES": "2"}, {}),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, {}),
    ],
)
def test_a_hosts_only_process_takes_all_its_gpus(launcher, wanted, monkeypatch):
    given = {}
    for name in [name for name in os.environ if name.startswith(("SLURM_", "OMPI_"))]:
        monkeypatch.delenv(name)
    for name, value in (launcher | {"CUDA_VISIBLE_DEVICES": "4,5,6,7"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(jax.distributed, "initialize", given.update)
    hosts.join("auto", deterministic=False)
    assert given == wanted
