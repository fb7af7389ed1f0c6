"""Make the reference runs under a folder, and copy them, without weights, into figures/.

Usage: python -m scripts.ship RUNS [--keep] [NAME[/PRESET] ...]. With no names, every shipped run is
remade. Repeating the command resumes it. A run that fails holds up no other.

With --keep, a shipped run keeps its seeds, if it still matches its preset and the pinned numbers.
Only the seeds that it lacks are run.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np

import toys
from scripts import pin
from toys.errors import explain
from toys.files.outputs import LEDGER
from toys.runs.judging.conclusions import by_todays_rules
from toys.runs.loading.request import Request, make_request
from toys.runs.schema import save
from toys.runs.settings import flatten
from toys.runs.storage.digests import code_digest

FIGURES = Path(__file__).resolve().parents[1] / "figures"


def copy(results: toys.Results, target: Path) -> None:
    """`results.json` marks a shipped run, so it is never missing, even if this is cut short."""
    target.mkdir(parents=True, exist_ok=True)
    for name in ("arrays.npz", "results.json"):
        shutil.copy(results.folder / name, target)
    pin.vouch_for(results)
    redraw(target)


def redraw(target: Path) -> None:
    drawn = {path.name for path in toys.plot(target, out=target, formats=["png"])}
    (target / LEDGER).unlink()  # git replaces these files, which would then count as edited
    for old in target.iterdir():
        if old.suffix in (".png", ".csv", ".txt") and old.name not in drawn:
            old.unlink()


def joined(first: toys.Results, rest: toys.Results, folder: Path) -> toys.Results:
    """One run of both runs' seeds. It has only the measurements that both made."""
    with np.load(first.folder / "arrays.npz") as a, np.load(rest.folder / "arrays.npz") as b:
        arrays = {name: np.concatenate([a[name], b[name]]) for name in b if name in a}
    both = {
        name: getattr(first, name) + getattr(rest, name)
        for name in ("seeds", "diverged", "seconds", "reused")
    }
    both["metrics"] = {k: first.metrics[k] + v for k, v in rest.metrics.items() if k in first}
    both["warnings"] = sorted({*first.warnings, *rest.warnings})
    both["code"] = rest.code if first.code == rest.code else None
    folder.mkdir(exist_ok=True)
    save(by_todays_rules(rest.model_copy(update=both)), arrays, folder)
    return toys.load(folder)


def keepable(request: Request, target: Path) -> toys.Results | None:
    if not (target / "results.json").exists():
        return None
    run = toys.load(target)
    settings = flatten(request.experiment.full_settings(run.settings))
    same = settings == flatten(request.settings) and pin.is_vouched_for(run)
    return run if same and run.seeds == [*request.seeds[: len(run.seeds)]] else None


def remake(runs: Path, variant: str, keep: bool) -> None:
    name, _, preset = variant.partition("/")
    request = make_request(name, preset=preset or "quick")
    target = FIGURES / variant.removesuffix("/quick")
    kept = keepable(request, target) if keep else None
    done = len(kept.seeds) if kept else 0
    if done == len(request.seeds):
        return
    # Other code gets another folder. The cache still spares it any training that is the same.
    folder = runs / f"{name}-{request.preset}-{done}-{code_digest(request)[:8]}"
    finished = folder / "finished"
    print(f"{variant}: {'already made' if finished.exists() else folder}", file=sys.stderr)
    if not finished.exists():
        seeds = len(request.seeds) - done
        toys.run(name, preset=request.preset, first_seed=done, seeds=seeds, out=folder)
        finished.touch()
    made = toys.load(folder)
    copy(joined(kept, made, folder / "joined") if kept else made, target)


def main(runs: str, *arguments: str) -> None:
    root = Path(runs, "shipped").resolve()
    # A cache of their own: runs share models with each other, and with nothing trained before.
    os.environ["TOYS_CACHE_DIR"] = str(root / "cache")
    shipped = sorted(path.parent for path in FIGURES.rglob("results.json"))
    wanted, failures = [each for each in arguments if each != "--keep"], []
    for variant in wanted or [folder.relative_to(FIGURES).as_posix() for folder in shipped]:
        try:
            remake(root, variant, "--keep" in arguments)
        except (toys.InputError, toys.RunError, OSError) as error:
            failures.append(f"{variant} was not remade: {explain(error)}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
