import psutil
import pytest

from toys.runs.storage import machine


def test_a_containers_limits_apply(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "visible_cores", lambda: list(range(64)))
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert (machine.usable_cores(), machine.memory_bytes()) == (64, psutil.virtual_memory().total)
    (tmp_path / "cpu.max").write_text("150000 100000\n")
    (tmp_path / "memory.max").write_text("1000000\n")
    assert (machine.usable_cores(), machine.memory_bytes()) == (2, 1_000_000)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 4096, "slurm/cpu.max": "300 100"}),
        (
            "5:memory:/slurm/job_7\n3:cpu,cpuacct:/job",
            {
                "memory/slurm/job_7/memory.limit_in_bytes": 4096,
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100,
                "cpu/job/cpu.cfs_quota_us": 300,
                "cpu/job/cpu.cfs_period_us": 100,
            },
        ),
    ],
)
def test_a_jobs_limits_apply_in_both_versions_of_cgroups(membership, files, tmp_path, monkeypatch):
    for name, content in {"own": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(machine, "visible_cores", lambda: list(range(64)))
    assert (machine.usable_cores(), machine.memory_bytes()) == (3, 4096)


def test_slurms_own_limit_applies_without_cgroups(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert machine.memory_bytes() == 300 * 2**20
