"""The `toys` command. Exit status: 0 done, 1 the run failed, 2 bad input, 130 interrupted."""

import json
import signal
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import toys
from toys.cli import views

app = typer.Typer(
    help="Rerun papers on how networks represent concepts, in toy worlds where the truth is known.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="An experiment, or your own FILE.py.")]
Preset = Annotated[
    str, typer.Option(metavar="P", help="smoke, quick, paper, or one that `show` lists.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command("list")
def list_experiments(as_json: Json = False) -> None:
    """List the papers, with their claims, shipped verdicts and minutes."""
    (_print_json if as_json else views.listing)(toys.experiments())


@app.command()
def show(name: Name, preset: Preset = "quick", as_json: Json = False) -> None:
    """Show one paper's claims, shipped verdicts and settings."""
    about = toys.describe(name, preset=preset)
    if as_json:
        _print_json(about)
    else:
        views.description(about, toys.load(about["shipped"]) if about["shipped"] else None)


@app.command()
def run(
    name: Name,
    changes: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Settings, as `toys show NAME` lists them."),
    ] = None,
    preset: Preset = "quick",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: runs/NAME-PRESET]")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="How many. [default: the preset's]")
    ] = None,
    first_seed: Annotated[int, typer.Option(metavar="K", help="Seeds count up from here.")] = 0,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="CPU processes; 0 trains in this one, with seeds under vmap. "
            "[default: one per core, or 0 on a GPU or TPU]",
        ),
    ] = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither reuse nor keep models across runs.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only estimate time, memory and disk.")
    ] = False,
) -> None:
    """Train, measure, judge and draw. The same command resumes a stopped run."""
    settings = _parse_changes(changes or [])
    options: dict[str, Any] = {
        "preset": preset,
        "seeds": seeds,
        "first_seed": first_seed,
        "workers": workers,
    }
    if dry_run:
        views.cost(toys.estimate(name, settings, **options))
        return
    try:
        results = toys.run(name, settings, out=out, cache=not no_cache, **options)
    except KeyboardInterrupt:
        _fail("Stopped. Run the same command to resume.", 130)
    views.verdicts(results)
    if results.diverged:
        where = "; ".join(f"seed {d.seed} at step {d.step} of {d.job}" for d in results.diverged)
        raise toys.RunError(f"Training diverged: {where}. Try a lower learning rate.")


@app.command()
def plot(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: DIR/figures]")] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="F", help="pdf, png or svg. [default: pdf and png]"),
    ] = None,
    experiment: Annotated[
        Path | None, typer.Option(metavar="FILE.py", help="The file, for a run of your own.")
    ] = None,
) -> None:
    """Redraw figures from stored results, with no training."""
    loaded = [toys.load(folder) for folder in runs]
    names = [results.folder.name for results in loaded]
    if out and len(set(names)) < len(names):
        raise toys.InputError(f"Two of the runs have one name, and would collide in {out}.")
    for results, name in zip(loaded, names, strict=True):
        target = out / name if out and len(loaded) > 1 else out
        chosen = formats or ("pdf", "png")
        for path in toys.plot(results, out=target, formats=chosen, experiment=experiment):
            print(path)


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Othello games, or mazes.")],
    as_json: Json = False,
) -> None:
    """Check and total a file: PGN, .wtb, transcripts, or maze-dataset's text."""
    (_print_json if as_json else views.totals)(toys.inspect(file))


def _parse_changes(pairs: list[str]) -> dict[str, str]:
    changes: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise toys.InputError(f"Write a setting as KEY=VALUE with no spaces, not {pair!r}.")
        if key in changes:
            raise toys.InputError(f"The setting {key} is given twice.")
        changes[key] = value
    return changes


def _print_json(content: object) -> None:
    print(json.dumps(content, indent=1))


def _fail(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # ± in an ASCII locale
    try:
        app(prog_name="toys")
    except toys.InputError as error:
        _fail(f"Error: {error}", 2)
    except (toys.RunError, OSError) as error:
        _fail(f"Error: {error}", 1)
