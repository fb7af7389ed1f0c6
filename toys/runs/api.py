"""The functions behind the commands. Input for a built-in paper is checked before JAX loads."""

import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toys.errors import InputError
from toys.files.paths import local_path
from toys.runs.execution.backends.processes import head_start
from toys.runs.execution.resources import Resources
from toys.runs.experiment import Handle
from toys.runs.loading import catalog
from toys.runs.loading.config_files import config_text
from toys.runs.loading.request import make_request
from toys.runs.loading.source import Experiment
from toys.runs.loading.templates import create
from toys.runs.reporting.evidence import verdict_with_reason
from toys.runs.results import Results, load
from toys.runs.settings import as_declared, fields, flatten, guessed
from toys.runs.shipped import shipped_run
from toys.runs.sweeps.grid import make_grid
from toys.runs.sweeps.stored import Sweep, load_sweep

if TYPE_CHECKING:
    from toys.runs.execution.estimate import Estimate
    from toys.training.job import Trained

_NOT_RUN = "inconclusive", "", "not yet run"


def run(
    experiment: Handle,
    settings: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
    seeds: int | None = None,
    first_seed: int | None = None,
    cache: bool = True,
    workers: int | None = None,
    progress: bool = True,
    device: str | None = None,
    deterministic: bool = False,
    cluster: str | None = None,
    sbatch: Mapping[str, str | int] | None = None,
) -> Results:
    """Train, measure, judge and draw; or resume, if `out` holds the same run.

    `experiment` is a built-in name, a `.py` file, or a module or object, which then runs in this
    process. `settings` changes the preset by dotted key, over any `config` file. `workers` is the
    number of CPU processes; 0 trains in this process with seeds under `vmap`, which is the default
    on an accelerator. With a `cluster`, it is the number of jobs queued at once. Seeds that
    diverged are listed in the result's `diverged`.
    """
    began = time.monotonic()
    if deterministic:
        _ask_for_determinism()
    resources = Resources(
        workers=workers,
        device=device,
        deterministic=deterministic,
        cache=cache,
        cluster=cluster,
        sbatch=dict(sbatch or {}),
    )
    request = make_request(experiment, settings, preset, seeds, first_seed, config)
    resources = _within_reach(request.experiment, resources)
    from toys.runs.execution.progress import Progress
    from toys.runs.storage.folder import Manifest, check, default_folder, refuse_if_held

    folder = None if out is None else local_path(out)
    if folder:
        check(folder, Manifest.of(request))
    if not _among_hosts():
        refuse_if_held(folder or default_folder(Manifest.of(request)))
    early = resources.may_use_cores and "jax" not in sys.modules
    with Progress(shown=progress) as display, head_start(early):
        display.stage("loading JAX")
        from toys.runs.runner import carry_out, execute

        return carry_out(partial(execute, request, folder, display, began=began), resources, load)


def train(
    experiment: Handle,
    job: str | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    cache: bool = True,
    progress: bool = True,
    device: str | None = None,
) -> "Trained":
    """Train one job and its parents, and measure nothing. By default, the experiment's first job.

    The models are those that `run` trains, and the two share the cache. A long training resumes if
    it is given a folder as `out`, which `run` can later finish.
    """
    request = make_request(experiment, settings, preset, 1, seed)
    resources = _within_reach(request.experiment, Resources(device=device, cache=cache))
    if _among_hosts():
        raise InputError("`toys.train` is for one host. Use `toys.run` on several.")
    from toys.runs.execution.progress import Progress

    with Progress(shown=progress) as display:
        display.stage("loading JAX")
        from toys.runs.one_job import train_job
        from toys.runs.runner import carry_out_alone

        folder = None if out is None else local_path(out)
        return carry_out_alone(partial(train_job, request, job, folder, display), resources)


def sweep(
    experiment: Handle,
    grid: Mapping[str, Iterable[Any]],
    settings: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
    seeds: int | None = None,
    first_seed: int | None = None,
    cache: bool = True,
    workers: int | None = None,
    progress: bool = True,
    device: str | None = None,
    deterministic: bool = False,
    cluster: str | None = None,
    sbatch: Mapping[str, str | int] | None = None,
) -> Sweep:
    """`run` each combination of the values in `grid`, and draw every claim against them.

    Finished cells are reused. Cells that failed are listed in the result's `failures`.
    """
    if deterministic:
        _ask_for_determinism()
    source = catalog.find(experiment)
    base = source.defaults
    grid, settings = as_declared(base, grid), as_declared(base, settings or {})
    if both := sorted(grid.keys() & settings.keys()):
        raise InputError(f"The setting {both[0]} is both swept and fixed.")
    options = preset, seeds, first_seed, config
    cells = make_grid(grid, lambda at: make_request(source, {**settings, **at}, *options))
    resources = Resources(
        workers=workers,
        device=device,
        deterministic=deterministic,
        cache=cache,
        cluster=cluster,
        sbatch=dict(sbatch or {}),
    )
    resources = _within_reach(source, resources)
    from toys.runs.execution.progress import Progress
    from toys.runs.storage.folder import refuse_if_held

    folder = None if out is None else local_path(out)
    if folder and not _among_hosts():
        refuse_if_held(folder)
    with Progress(shown=progress) as display:
        display.stage("loading JAX")
        from toys.runs.runner import carry_out
        from toys.runs.sweeps.running import run_sweep

        return carry_out(partial(run_sweep, cells, folder, display), resources, load_sweep)


def estimate(
    experiment: Handle,
    settings: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    seeds: int | None = None,
    first_seed: int | None = None,
    workers: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
) -> "Estimate":
    """The time, memory and disk that `run` would need. Nothing is trained or written."""
    request = make_request(experiment, settings, preset, seeds, first_seed, config)
    resources = Resources(workers=workers, device=device, cluster=cluster)
    resources = _within_reach(request.experiment, resources)
    from toys.runs.execution.estimate import estimate_plan
    from toys.runs.execution.placement import place
    from toys.runs.runner import plan_for

    placement, plan = place(resources), plan_for(request)
    plan.trace()
    return estimate_plan(plan, len(request.seeds), placement)


def describe(experiment: Handle, *, preset: str = "quick") -> dict[str, Any]:
    """A paper, a preset's settings and claims, and the shipped verdicts, as `toys show --json`."""
    request = make_request(experiment, preset=preset)
    source, settings = request.experiment, request.settings
    shipped = shipped_run(source, preset)
    verdicts = {claim.id: claim.verdict for claim in shipped.claims} if shipped else {}
    return {
        "name": source.name,
        "family": source.family,
        **asdict(source.paper),
        "presets": list(source.presets),
        "preset": preset,
        "scale": request.scale,
        "seeds": len(request.seeds),
        "minutes": round(shipped.seconds / 60, 1) if shipped else None,
        "headline": _headline(source),
        "claims": [
            {
                "id": claim.id,
                "statement": claim.statement,
                "rule": claim.rule,
                "extension": claim.extension,
                "kind": claim.kind,
                "verdict": verdicts.get(claim.id),
            }
            for claim in source.claims(settings)
        ],
        "settings": flatten(settings),
        "descriptions": {key: declared.description for key, declared, _ in fields(settings)},
        "guessed": guessed(settings),
        "paper_settings": {key: paper for key, (_, paper) in request.differences.items()},
        "departures": source.departures,
        "shipped": str(shipped.folder) if shipped else None,
    }


def _headline(source: Experiment) -> dict[str, Any] | None:
    """The main claim, with the verdict of the shipped run that the experiment names for it."""
    declared = source.headline
    if declared is None:
        return None
    shipped = shipped_run(source, declared.preset)
    claims = source.claims(source.settings(declared.preset))
    judged = shipped.main_claim if shipped else None
    verdict, _, reason = verdict_with_reason(judged).partition(": ") if judged else _NOT_RUN
    return {
        "statement": next((c.statement for c in claims if c.kind == "headline"), None),
        "verdict": verdict,
        "reason": reason or None,
        **asdict(declared),
        "scale": make_request(source, preset=declared.preset).scale,
        "minutes": round(shipped.seconds / 60, 3) if shipped else None,
    }


def write_config(experiment: Handle, file: str | Path, *, preset: str = "quick") -> Path:
    """Write a preset's settings as TOML, YAML or JSON, to edit and then give to `run`."""
    path = local_path(file)
    create({path: config_text(describe(experiment, preset=preset), path)})
    return path


def experiments() -> list[dict[str, Any]]:
    """Each built-in experiment with its shipped verdicts, as `toys list --json`."""
    keys = ("name", "family", "title", "authors", "year", "arxiv", "scale", "minutes", "claims")
    return [
        {key: each[key] for key in (*keys, "headline")}
        for each in map(describe, catalog.built_in())
    ]


def inspect(file: str | Path) -> dict[str, int]:
    """Check a file of Othello games or of mazes and total it, as `toys inspect --json`."""
    from toys.files.reading import parse_file
    from toys.worlds.maze import files as maze_files
    from toys.worlds.othello import files as othello_files

    mazes = Path(file).suffix.lower() == ".zanj"
    mazes = mazes or parse_file(file, "games or mazes", maze_files.holds_mazes)
    return maze_files.totals(file) if mazes else othello_files.totals(file)


def _within_reach(source: Experiment, resources: Resources) -> Resources:
    """No other process can import an object, so it runs in this one."""
    if source.given is None:
        return resources
    if resources.workers or resources.cluster:
        raise InputError(
            "An experiment that is an object runs in this process. For workers or a cluster, put "
            "it in a .py file and give that file's path."
        )
    return replace(resources, workers=0)


def _ask_for_determinism() -> None:
    """Before a user's file is imported, which may start a device."""
    from toys.training.devices import ask_for_determinism

    ask_for_determinism()


def _among_hosts() -> bool:
    """Whether this is one of several hosts, the first of which may already hold the folder."""
    return "jax" in sys.modules and bool(sys.modules["jax"].distributed.is_initialized())
