"""Within ten minutes on a GPU or TPU: time training, run the tests, make the small paper runs."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
PAPER_RUNS = ("truth-encoding", "topic-structure")
TESTS = ("training", "models", "analysis", "worlds", "runs/test_run.py", "runs/test_devices.py")
_SHARED = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class Commands:
    """Each has a log in the folder. What is still running at the deadline is stopped."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self.folder, self.deadline = folder, time.monotonic() + seconds
        self.outcomes: dict[str, str] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, *arguments: str, **environment: str) -> None:
        stem = self.folder / name
        with stem.with_suffix(".out").open("w") as out, stem.with_suffix(".log").open("w") as log:
            self._running[name] = subprocess.Popen(
                [sys.executable, "-u", "-m", *arguments],
                stdout=out,
                stderr=log,
                cwd=ROOT,
                env=os.environ | environment,
            )

    def wait(self) -> None:
        while self._running:
            name, process = self._running.popitem()
            try:
                status = process.wait(max(self.deadline - time.monotonic(), 0))
                self.outcomes[name] = f"failed, with status {status}" if status else "done"
            except subprocess.TimeoutExpired:
                for each in (*psutil.Process(process.pid).children(recursive=True), process):
                    each.kill()
                process.wait()
                self.outcomes[name] = "out of time"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerator", description=__doc__)
    parser.add_argument("--device", choices=("gpu", "tpu"), default="gpu")
    parser.add_argument("--out", type=Path, default=Path("runs/accelerator"))
    parser.add_argument("--seconds", type=float, default=590)
    options = parser.parse_args()
    device, out = options.device, options.out.resolve()
    check = f"from toys.training.devices import find_devices; find_devices({device!r})"
    missing = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    if missing.returncode:
        parser.error(missing.stderr.strip().rpartition("Error: ")[2])
    out.mkdir(parents=True, exist_ok=True)

    commands = Commands(out, options.seconds)
    commands.start("utilisation", "benchmarks.utilisation")
    commands.wait()
    # The rest share a GPU, since they mostly wait for the compiler. A TPU takes one process.
    workers = max(1, (os.cpu_count() or 1) // 2) if device == "gpu" else 0
    tests = ["pytest", "-v", "-n", str(workers), *(f"tests/{each}" for each in TESTS)]
    commands.start("tests", *tests, JAX_DEFAULT_MATMUL_PRECISION="highest", **_SHARED)
    for name in PAPER_RUNS:
        if device == "tpu":
            commands.wait()
        run = ["run", name, "--preset=paper", f"--device={device}", f"--out={out / name}"]
        commands.start(name, "toys", *run, "--no-cache", **_SHARED)
    commands.wait()

    timed = commands.outcomes["utilisation"] == "done"
    figures = json.loads((out / "utilisation.out").read_bytes()) if timed else {}
    print(json.dumps(figures | {"outcomes": commands.outcomes, "folder": str(out)}, indent=1))
    sys.exit(set(commands.outcomes.values()) != {"done"})


if __name__ == "__main__":
    main()
