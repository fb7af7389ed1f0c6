"""How well training fills an accelerator. Prints JSON. Use an idle device."""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.workloads import stepper
from toys.runs.execution.plan import Plan
from toys.runs.loading.request import make_request
from toys.runs.runner import plan_for
from toys.training.devices import describe

SEEDS = 32
SMALL_JOBS = {"origins-linear": "sgd-7", "onion": "width-64"}


def seconds_for(call: Callable[[], object], repeats: int = 5) -> float:
    """The median, after a first call that compiles."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def peak_flops(side: int = 8192, products: int = 20) -> float:
    """Of products of random bfloat16 matrices."""
    a, b = jax.random.normal(jax.random.key(0), (2, side, side), jnp.bfloat16)
    multiply = jax.jit(jnp.dot)
    return 2 * side**3 * products / seconds_for(lambda: [multiply(a, b) for _ in range(products)])


def step_seconds(plan: Plan, job: str, seeds: int) -> float:
    return seconds_for(stepper(plan, job, range(seeds))) / plan.program(job).chunk_steps


def othello_flops(s: Any) -> float:
    """In a step's matmuls: six for each weight and token, and attention's own products."""
    m, moves = s.model, s.world.side**2 - 4
    weights = m.layers * (4 * m.width**2 + 2 * m.width * m.mlp_width) + m.width * (moves + 1)
    tokens = s.train.batch_size * (moves - 1)
    return float(tokens * (6 * weights + 12 * m.layers * (moves - 1) * m.width))


def main() -> None:
    found: dict[str, Any] = {"device": describe(jax.devices()[:1]), "jax": jax.__version__}
    found["peak_tflops"] = peak_flops() / 1e12
    # Fewer steps only make the timed chunks shorter.
    plan = plan_for(make_request("othello-linear", {"train.steps": 400}, "paper"))
    seconds = step_seconds(plan, "network", 1)
    tflops = othello_flops(plan.settings) / seconds / 1e12
    found["othello"] = {"step_seconds": seconds, "tflops": tflops}
    found["othello"]["share_of_peak"] = tflops / found["peak_tflops"]
    for name, job in SMALL_JOBS.items():
        plan = plan_for(make_request(name))
        alone, together = (step_seconds(plan, job, seeds) for seeds in (1, SEEDS))
        found[name] = {"step_seconds": alone, "group_step_seconds": together}
        found[name]["vmap_gain"] = SEEDS * alone / together
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
