"""Core-minutes to a result, by our recipe and by PyTorch under the authors' optimiser."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from toys.runs.execution.backends.processes import environment_for
from toys.runs.settings import under
from toys.runs.storage.machine import processor, usable_cores

TARGET = 5.0


class Contest(NamedTuple):
    """Each side's settings, as changes to the experiment's `quick` preset."""

    experiment: str
    ours: dict[str, Any]
    theirs: dict[str, Any]


_SAMPLED = {"train.target": "sampled"}
_LEARNED = {"model.positions": ["learned"]}
CONTESTS = {
    "othello": Contest(
        "othello-linear",
        ours=_SAMPLED
        | under("model", layers=2, width=128, heads=4, mlp_width=256)
        | under("train", steps=3700),
        theirs=_SAMPLED
        | under("model", layers=3, width=128, heads=4, mlp_width=512, logit_cap=None)
        | under("model", embedding_scale=0.02, weight_scale=0.02)
        | under("train", steps=24_000, batch_size=32, learning_rate=0.0015, muon_rate=None)
        | under("train", warmup=0.02, schedule="cosine", weight_decay=0.1, clip_norm=1.0),
    ),
    "maze": Contest(
        "maze-structure",
        ours=_LEARNED
        | under("model", width=64, heads=4, mlp_width=128)
        | under("train", steps=2500, muon_rate=0.01, schedule="linear"),
        theirs=_LEARNED
        | under("model", layers=4, width=64, heads=4, mlp_width=256)
        | under("model", embedding_scale=0.1, weight_scale=0.1)
        | under("train", steps=16_000, batch_size=32, learning_rate=0.0007, muon_rate=None)
        | under("train", warmup=0.0, schedule="constant", weight_decay=0.01, clip_norm=None)
        | under("train", loss="paths", second_moment=0.999),
    ),
}


def trial(experiment: str, changes: dict[str, Any], side: str, seed: int) -> dict[str, Any]:
    """`benchmarks.learners` in a process with one thread and our workers' allocator settings."""
    brief = {"experiment": experiment, "changes": changes, "side": side, "seed": seed}
    command = [sys.executable, "-m", "benchmarks.learners", json.dumps(brief)]
    environment, root = os.environ | environment_for(), Path(__file__).parents[1]
    return dict(json.loads(subprocess.check_output(command, cwd=root, env=environment)))


def summary(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """A side that ran out of steps gives only a bound."""
    if not ours["reached"]:
        return "Our recipe did not reach the goal."
    bound = "" if theirs["reached"] else "more than "
    return (
        f"{ours['minutes']:.1f} core-minutes, against {bound}{theirs['minutes']:.1f} for PyTorch: "
        f"{bound}{theirs['minutes'] / ours['minutes']:.1f} times. The target is {TARGET:g}."
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.time_to_result", description=__doc__)
    parser.add_argument("name", choices=CONTESTS)
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE", help="to tune one side")
    parser.add_argument("--side", choices=("ours", "eager", "compiled"), help="run this one alone")
    parser.add_argument("--seed", type=int, default=0, help="tune on seeds from 1000")
    options = parser.parse_intermixed_args()
    if options.changes and not options.side:
        parser.error("say with --side which side the changes are for")
    contest = CONTESTS[options.name]
    changes = dict(each.partition("=")[::2] for each in options.changes)

    def run(side: str) -> dict[str, Any]:
        recipe = contest.ours if side == "ours" else contest.theirs
        return trial(contest.experiment, recipe | changes, side, options.seed)

    sides = [options.side] if options.side else ["ours", "compiled"]
    with ThreadPoolExecutor(usable_cores()) as pool:
        found = dict(zip(sides, pool.map(run, sides), strict=True))
    if not options.side:
        print(summary(*found.values()), file=sys.stderr)
    print(json.dumps(found | {"processor": processor()}))


if __name__ == "__main__":
    main()
