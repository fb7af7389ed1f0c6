"""What a sweep stores beside its cells' own run folders: `sweep.json`, in format 1."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import Field, PrivateAttr

from toys.errors import InputError
from toys.files.atomic import write_atomically
from toys.plotting.choices import Chosen
from toys.plotting.venues import page_for
from toys.runs.experiment import Handle
from toys.runs.loading.choice_files import choices_of
from toys.runs.reporting.display import Display
from toys.runs.reporting.evidence import in_words, verdict_with_reason
from toys.runs.reporting.sheets import METRIC_COLUMNS, metric_rows
from toys.runs.reporting.tables import EVIDENCE, Table, by_kind, counted, deciding_cells, statement
from toys.runs.results import Results, read_results
from toys.runs.schema import FORMAT, ClaimResult, NewerFormatError, Stored, read_stored
from toys.runs.settings import as_text
from toys.runs.sweeps.grid import describe_point

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Cell(Stored):
    """One combination of a sweep's values.

    With neither a folder nor an error, it has yet to run. A diverged cell has both.
    """

    values: dict[str, Any]
    folder: str | None = Field(default=None, pattern=r"^\w[\w.=,+-]*$")  # its name under cells/
    error: str | None = None

    @property
    def point(self) -> list[Any]:
        """Its values for a table: numbers as they are, and the rest as text."""
        return [v if type(v) in (int, float) else as_text(v) for v in self.values.values()]


class Sweep(Stored):
    """A grid of runs. `toys.sweep` and `toys.load_sweep` return one."""

    format: int = FORMAT
    experiment: str
    file: str | None
    preset: str
    seeds: list[int]
    grid: dict[str, list[Any]]
    fixed: dict[str, Any]
    cells: list[Cell]
    labels: dict[str, str] = Field(default_factory=dict)  # of the swept settings
    _folder: Path = PrivateAttr()
    _source: Handle | None = PrivateAttr(None)

    @property
    def folder(self) -> Path:
        return self._folder

    @cached_property
    def runs(self) -> list[Results | None]:
        """Each cell's results, or None if it has none."""
        cells = self.folder / "cells"
        return [
            read_results(cells / cell.folder, self._source) if cell.folder else None
            for cell in self.cells
        ]

    @property
    def finished(self) -> Iterator[tuple[Cell, Results]]:
        return ((cell, run) for cell, run in zip(self.cells, self.runs, strict=True) if run)

    @property
    def claims(self) -> dict[str, list[ClaimResult | None]]:
        """Each claim's results by id, with an entry for each cell."""
        return claims_across(self.runs)

    @property
    def failures(self) -> list[str]:
        return [f"{describe_point(cell.values)}: {cell.error}" for cell in self.cells if cell.error]

    def figure(
        self,
        name: str | None = None,
        *,
        venue: str | None = None,
        width: str | float | None = None,
        ax: Any = None,
        **choices: Unpack[Chosen],
    ) -> "Figure":
        """One of the sweep's figures, by default its first, as `Results.figure` gives a run's."""
        from toys.runs.reporting.drawing import one_figure  # matplotlib is slow to import
        from toys.runs.sweeps.charts import sweep_charts

        charts = partial(sweep_charts, self)
        return one_figure(charts, name, page_for(venue, width), choices_of(choices), ax)

    def to_frame(self) -> "DataFrame":
        """Every cell's `Results.to_frame`, after a column for each swept setting."""
        from pandas import DataFrame  # slow to import

        rows = [(*cell.point, *row) for cell, run in self.finished for row in metric_rows(run)]
        return DataFrame(rows, columns=[*self.grid, *METRIC_COLUMNS]).astype({"value": float})

    def attach(self, folder: Path, source: Handle | None) -> None:
        self._folder, self._source = folder.resolve(), source

    def write(self, folder: Path) -> None:
        write_atomically(folder / "sweep.json", self.model_dump_json(indent=1).encode() + b"\n")

    def summary(self) -> Display:
        """A table of every claim in every cell."""
        rows: list[tuple[str, ...]] = []
        for across in self.claims.values():
            said = None
            for cell, claim in zip(self.cells, across, strict=True):
                point = [*map(as_text, cell.values.values())]
                text = statement(claim or next(filter(None, across)))
                if claim or not cell.folder:
                    result = deciding_cells(claim) if claim else ("",) * len(EVIDENCE)
                    verdict = verdict_with_reason(claim) if claim else "no result"
                    rows.append(("" if text == said else text, *point, *result, verdict))
                    said = text
        done, seeds = len(list(self.finished)), len(self.seeds)
        return Display(
            f"{self.experiment}: preset {self.preset}, {done} of {len(self.cells)} cells, "
            + counted(seeds, "seed"),
            Table(("Claim", *map(in_words, self.grid), *EVIDENCE, "Verdict"), rows),
            self.failures,
        )

    def __repr__(self) -> str:
        return self.summary().as_text()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def claims_across(runs: list[Results | None]) -> dict[str, list[ClaimResult | None]]:
    """Each claim's result in each run, by id, with None where a run lacks it."""
    by_id = [{claim.id: claim for claim in by_kind(run.claims)} if run else {} for run in runs]
    return {name: [each.get(name) for each in by_id] for some in by_id for name in some}


def load_sweep(folder: str | Path, *, experiment: Handle | None = None) -> Sweep:
    """Open a sweep, finished or not. `experiment` is passed on to its runs, as in `toys.load`."""
    folder = Path(folder).expanduser()
    if not (folder / "sweep.json").is_file():
        raise InputError(f"{folder} is not a sweep: there is no {folder / 'sweep.json'}.")
    try:
        sweep = read_stored(Sweep, folder / "sweep.json")
    except NewerFormatError:
        raise
    except InputError as error:
        advice = "Repeat the sweep's command, which keeps its finished cells."
        raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
    sweep.attach(folder, experiment)
    return sweep
