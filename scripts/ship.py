"""Make the reference runs under a folder, and copy them, without weights, into figures/.

Usage: python scripts/ship.py RUNS [NAME[/PRESET] ...]. With no names, every shipped run is remade.
"""

import os
import shutil
import sys
from pathlib import Path

import toys

FIGURES = Path(__file__).resolve().parents[1] / "figures"


def copy(results: toys.Results, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for old in filter(Path.is_file, target.iterdir()):
        old.unlink()
    for name in ("results.json", "arrays.npz"):
        shutil.copy(results.folder / name, target)
    toys.plot(target, out=target, formats=["png"])


def main(runs: str, *wanted: str) -> None:
    # A cache of their own: runs share models with each other, and with nothing trained before.
    os.environ["TOYS_CACHE_DIR"] = str(Path(runs, "shipped-cache").resolve())
    shipped = sorted(path.parent for path in FIGURES.rglob("results.json"))
    for variant in wanted or [folder.relative_to(FIGURES).as_posix() for folder in shipped]:
        name, _, preset = variant.partition("/")
        preset = preset or "quick"
        results = toys.run(name, preset=preset, out=Path(runs, f"{name}-{preset}"))
        copy(results, FIGURES / variant)


if __name__ == "__main__":
    main(*sys.argv[1:])
