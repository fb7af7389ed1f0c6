"""Race toyworlds against PyTorch, open-spiel and maze-dataset on an idle machine's CPU."""

import argparse
import json
import os
import sys
from importlib.metadata import PackageNotFoundError, version

os.environ["JAX_PLATFORMS"] = "cpu"

from benchmarks.race import RACES, race
from toys.errors import did_you_mean
from toys.runs.storage.machine import processor, usable_cores

_PACKAGES = {"PyTorch": "torch", "open-spiel": "open-spiel", "maze-dataset": "maze-dataset"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(RACES)}; by default all")
    parser.add_argument("--json", action="store_true", help="print the ratios and raw figures")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each turn")
    options = parser.parse_args()
    names = options.names or list(RACES)
    for name in set(names) - RACES.keys():
        parser.error(f"there is no benchmark {name!r}.{did_you_mean(name, RACES)}")
    if options.rounds < 1 or not options.seconds > 0:
        parser.error("--rounds and --seconds must be above 0")
    try:
        versions = {p: version(p) for p in ("jax", *(_PACKAGES[RACES[n].baseline] for n in names))}
    except PackageNotFoundError as missing:
        parser.error(f"{missing.name} is missing. Install it with: pip install '.[benchmarks]'")

    raw = {}
    for name in names:
        raw[name] = found = race(name, options.rounds, options.seconds)
        print(
            f"{name}: {found['ours']:,.1f} {found['unit']} a second, against {found['theirs']:,.1f}"
            f" for {found['baseline']} ({found['best']}): {found['ratio']:.2f} times. "
            f"The target is {found['target']:g}.",
            file=sys.stderr if options.json else sys.stdout,
            flush=True,
        )
    if options.json:
        machine = {"processor": processor(), "cores": usable_cores(), "versions": versions}
        ratios = {name: found["ratio"] for name, found in raw.items()}
        print(json.dumps({"ratios": ratios, "raw": raw, "machine": machine}, indent=1))


if __name__ == "__main__":
    main()
