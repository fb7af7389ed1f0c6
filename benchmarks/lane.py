"""One process of a race. For each number of seconds on its input, it works and prints its rate."""

import json
import os
import sys
import time


def main(name: str, side: str, seeds: list[int], core: int | None, threads: int) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if core is not None and sys.platform == "linux":
        os.sched_setaffinity(0, {core})
    from benchmarks import baselines, workloads

    if side == "ours":
        work = workloads.work(name, seeds)
    else:
        work = baselines.work(name, seeds, threads=threads, compiled=side == "compiled")
    began = time.perf_counter()
    work()
    first_call = time.perf_counter() - began
    for _ in seeds:
        work()
    print(first_call, file=replies)
    for line in sys.stdin:
        began, done = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < float(line):
            done += work()
        print(done / elapsed, file=replies)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
