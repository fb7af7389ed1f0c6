"""Running a grid's cells. A cell that fails is written down, and the others go on."""

import errno
import re
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import jax

from toys.errors import InputError, RunError, explain
from toys.files.outputs import LEDGER, Outputs
from toys.runs.execution.backends.together import Queue
from toys.runs.execution.placement import Placement
from toys.runs.execution.progress import Progress
from toys.runs.execution.resources import MAX_WORKERS
from toys.runs.loading.request import Request
from toys.runs.reporting.evidence import setting_label
from toys.runs.reporting.tables import divergences
from toys.runs.results import Results, read_results
from toys.runs.runner import AmongCells, Stages, execute
from toys.runs.schema import NewerFormatError, remove_figures
from toys.runs.settings import fields
from toys.runs.storage.digests import UNDRAWN, code_digest, refuse_changed_code
from toys.runs.storage.folder import Manifest, is_used, locked, numbered_folders
from toys.runs.sweeps.grid import Grid, describe_point
from toys.runs.sweeps.sharing import numeric_keys, varying_numbers
from toys.runs.sweeps.stored import Cell, Sweep, load_sweep

_LONGEST_NAME = 100
_MOST_OPEN_CELLS = 32
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def run_sweep(
    grid: Grid, out: Path | None, display: Progress, placement: Placement
) -> Stages[Sweep]:
    """Run each cell that is not finished, and then write the sweep's tables and figures."""
    first = grid.requests[0]
    sweep = Sweep(
        experiment=first.experiment.name,
        file=first.experiment.file,
        preset=first.preset,
        seeds=list(first.seeds),
        grid=grid.values,
        fixed=grid.fixed,
        cells=[Cell(values=grid.point(request)) for request in grid.requests],
        labels={
            key: setting_label(key, declared.description)
            for key, declared, _ in fields(first.settings)
            if key in grid.values
        },
    )
    stem = Path("runs", f"{sweep.experiment}-{sweep.preset}-sweep")
    folder = out or next(
        each for each in numbered_folders(stem) if not _conflict(each, sweep, grid)
    )
    if reason := _conflict(folder, sweep, grid):
        raise InputError(f"{folder} {reason}. Choose another folder with --out, or remove it.")
    codes = [code_digest(request) for request in grid.requests]
    with locked(folder):
        stems = [folder / "cells" / _folder_name(cell) for cell in sweep.cells]
        for index, request in enumerate(grid.requests):
            done = placement.resources.cache and _finished(request, stems[index], codes[index])
            if done:
                sweep.cells[index] = _record(sweep.cells[index], done)
        if not all(cell.folder for cell in sweep.cells):
            _remove_outputs(folder)
        sweep.write(folder)
        refusals: list[InputError] = []
        trainings: dict[str, bool] = {}
        varying, queue = varying_numbers(grid), _queue_for(grid, placement)

        def run_cell(index: int) -> Stages[None]:
            cell, request, stem = sweep.cells[index], grid.requests[index], stems[index]
            title = f"Cell {index + 1} of {len(stems)}, {describe_point(cell.values)}"
            display.say(f"{title}: already finished" if cell.folder else title)
            if cell.folder:
                return
            refuse_changed_code(codes[index], code_digest(request))  # which workers would import
            try:
                began, among = time.monotonic(), AmongCells(trainings, varying(index), queue)
                stages = execute(
                    request, None, display, per_cell, began=began, stem=stem, among=among
                )
                cell = _record(cell, (yield from stages))
            except Exception as error:
                if isinstance(error, OSError) and error.errno in _NO_ROOM:
                    raise
                refusals.extend([error] if isinstance(error, InputError) else [])
                plain = isinstance(error, InputError | RunError | OSError)
                reason = explain(error) if plain else repr(error)
                measured = _finished(request, stem, UNDRAWN + codes[index])
                kept = measured.folder.name if measured else None
                cell = Cell(values=cell.values, folder=kept, error=reason)
                display.say(f"{title} failed: {cell.error}")
            sweep.cells[index] = cell
            sweep.write(folder)

        at_once, per_cell = _share_out(placement, len(stems), len(first.seeds))
        at_once = _MOST_OPEN_CELLS if queue else at_once
        yield from _interleave(map(run_cell, range(len(stems))), at_once)
        if len(refusals) == len(stems) and not any(cell.folder for cell in sweep.cells):
            raise refusals[0]
        sweep.attach(folder, first.experiment.handle)
        _write_outputs(sweep)
    return sweep


def _conflict(folder: Path, wanted: Sweep, grid: Grid) -> str | None:
    """More values and other seeds are welcome, and cells that left no results may be given up."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        return "is a file"
    try:
        held = load_sweep(folder)
    except NewerFormatError:
        raise
    except InputError:
        return _conflict_of_cells(folder, grid)
    if bool(held.file) != bool(wanted.file):
        return f"holds a sweep of {held.file or f'the built-in {held.experiment}'}"
    if (held.experiment, held.preset) != (wanted.experiment, wanted.preset):
        return f"holds a {held.preset} sweep of {held.experiment}"
    kept = [cell.values for cell in held.cells if cell.folder or not cell.error]
    if not kept:
        return None
    if held.grid.keys() != wanted.grid.keys():
        return f"holds a sweep of {' and '.join(held.grid)}"
    for key, values in held.grid.items():
        used = [cell[key] for cell in kept]
        if dropped := [each for each in values if each in used and each not in wanted.grid[key]]:
            return f"also holds {describe_point({key: dropped})}, which must stay in the list"
    if held.fixed != wanted.fixed:
        return f"holds a sweep with {describe_point(held.fixed) or 'no other changes'}"
    return None


def _conflict_of_cells(folder: Path, grid: Grid) -> str | None:
    """A sweep that has lost its `sweep.json` is known by its cells."""
    cells = [manifest for cell in folder.glob("cells/*/") if (manifest := Manifest.read(cell))]
    if not cells:
        return "holds files that are not a sweep" if is_used(folder) else None
    wanted = [(m.experiment, m.preset, m.settings) for m in map(Manifest.of, grid.requests)]
    if all((cell.experiment, cell.preset, cell.settings) in wanted for cell in cells):
        return None
    return "has no sound sweep.json, and holds cells of another sweep"


def _folder_name(cell: Cell) -> str:
    """Two cells may get one name. The later one's folder is then numbered."""
    name = ",".join(describe_point({key: cell.values[key]}) for key in sorted(cell.values))
    return re.sub(r"[^\w.=,+-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]


def _finished(request: Request, stem: Path, code: str) -> Results | None:
    wanted = Manifest.of(request)
    for folder in numbered_folders(stem):
        try:
            held = Manifest.read(folder)
            same = held and (held.settings, held.seeds) == (wanted.settings, wanted.seeds)
            if held and same and held.code == code:
                (results := read_results(folder)).verify()
                return results
        except InputError as error:
            warnings.warn(str(error), stacklevel=1)
    return None


def _queue_for(grid: Grid, placement: Placement) -> Queue | None:
    """Cells that differ in numbers train together, where this process alone has the devices."""
    alone = placement.devices and jax.process_count() == 1
    return Queue(placement.group_bytes) if alone and numeric_keys(grid) else None


def _share_out(placement: Placement, cells: int, seeds: int) -> tuple[int, Placement]:
    """How many cells run at once, and what each gets. Only a cluster divides its workers."""
    if not placement.resources.cluster:
        return 1, placement
    jobs = placement.workers(MAX_WORKERS)
    at_once = min(cells, max(1, jobs // seeds), _MOST_OPEN_CELLS)
    return at_once, replace(
        placement, resources=replace(placement.resources, workers=jobs // at_once)
    )


def _interleave(waiting: Iterator[Stages[None]], at_once: int) -> Stages[None]:
    running: list[Stages[None]] = []
    try:
        while running := running + list(islice(waiting, at_once - len(running))):
            before, running = len(running), [each for each in running if next(each, True) is None]
            if len(running) == before:
                yield
    finally:
        for each in running:
            each.close()


def _record(cell: Cell, results: Results) -> Cell:
    return Cell(values=cell.values, folder=results.folder.name, error=divergences(results))


def _remove_outputs(folder: Path) -> None:
    """They sum up cells that are about to change, and are written again at the end."""
    remove_figures(folder / "figures")
    _sheets_in(folder).remove_all()


def _sheets_in(folder: Path) -> Outputs:
    outputs = Outputs(folder)
    if not (folder / LEDGER).exists():
        outputs.adopt(["claims.csv", "metrics.csv"])
    return outputs


def _write_outputs(sweep: Sweep) -> None:
    from toys.runs.reporting.drawing import draw
    from toys.runs.sweeps.charts import sweep_charts
    from toys.runs.sweeps.sheets import sweep_sheets

    sheets = {name: text.encode() for name, text in sweep_sheets(sweep).items()}
    _sheets_in(sweep.folder).write(sheets)
    draw(lambda: sweep_charts(sweep), sweep.folder / "figures")
