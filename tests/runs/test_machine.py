import psutil

from toys.runs.storage import machine


def test_a_containers_limits_apply(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "visible_cores", lambda: list(range(64)))
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert (machine.usable_cores(), machine.memory_bytes()) == (64, psutil.virtual_memory().total)
    (tmp_path / "cpu.max").write_text("150000 100000\n")
    (tmp_path / "memory.max").write_text("1000000\n")
    assert (machine.usable_cores(), machine.memory_bytes()) == (2, 1_000_000)
