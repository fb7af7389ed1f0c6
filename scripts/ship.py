"""Make the reference runs under a folder, and copy them, without weights, into figures/.

Usage: python scripts/ship.py RUNS [NAME[/PRESET] ...]. With no names, every shipped run is remade.
Repeating the command resumes it. A run that fails holds up no other.
"""

import os
import shutil
import sys
from pathlib import Path

import toys
from toys.errors import explain
from toys.files.outputs import LEDGER
from toys.runs.loading.request import make_request
from toys.runs.storage.digests import code_digest

FIGURES = Path(__file__).resolve().parents[1] / "figures"


def copy(results: toys.Results, target: Path) -> None:
    """`results.json` marks a shipped run, so it is never missing, even if this is cut short."""
    target.mkdir(parents=True, exist_ok=True)
    for name in ("arrays.npz", "results.json"):
        shutil.copy(results.folder / name, target)
    drawn = {path.name for path in toys.plot(target, out=target, formats=["png"])}
    (target / LEDGER).unlink()  # git replaces these files, which would then count as edited
    for old in target.iterdir():
        if old.suffix in (".png", ".csv", ".txt") and old.name not in drawn:
            old.unlink()


def remake(runs: Path, variant: str) -> None:
    name, _, preset = variant.partition("/")
    preset = preset or "quick"
    # Other code gets another folder. The cache still spares it any training that is the same.
    folder = runs / f"{name}-{preset}-{code_digest(make_request(name, preset=preset))[:8]}"
    finished = folder / "finished"
    print(f"{variant}: {'already made' if finished.exists() else folder}", file=sys.stderr)
    if not finished.exists():
        toys.run(name, preset=preset, out=folder)
        finished.touch()
    copy(toys.load(folder), FIGURES / variant.removesuffix("/quick"))


def main(runs: str, *wanted: str) -> None:
    root = Path(runs, "shipped").resolve()
    # A cache of their own: runs share models with each other, and with nothing trained before.
    os.environ["TOYS_CACHE_DIR"] = str(root / "cache")
    shipped = sorted(path.parent for path in FIGURES.rglob("results.json"))
    failures = []
    for variant in wanted or [folder.relative_to(FIGURES).as_posix() for folder in shipped]:
        try:
            remake(root, variant)
        except (toys.InputError, toys.RunError, OSError) as error:
            failures.append(f"{variant} was not remade: {explain(error)}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
