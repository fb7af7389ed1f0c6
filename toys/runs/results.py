"""A finished run as Python sees it: what is stored, and its models, samples and figures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from toys.runs.loading.catalog import source_of
from toys.runs.loading.source import Experiment
from toys.runs.reporting import tables
from toys.runs.reporting.display import Display
from toys.runs.schema import StoredRun, read_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from toys.runs.execution.reopen import Reopened
    from toys.training.job import Trained


class Results(StoredRun):
    """A finished run. `toys.run` and `toys.load` return one."""

    @property
    def source(self) -> Experiment:
        """The experiment that made the run."""
        return source_of(self)

    def trained(self, job: str | None = None, seed: int | None = None) -> "Trained":
        """What a job left: `model`, `untrained`, `data` and `history`. By default, the first's."""
        return self._reopen(seed).job(job)

    def model(self, job: str | None = None, seed: int | None = None) -> Any:
        """A job's trained model. By default, that of the first job and the first seed."""
        return self.trained(job, seed).model

    def sample(self, count: int, *, seed: int | None = None, draw: int = 0) -> dict[str, Any]:
        """Examples from a seed's world, with their ground truth. Each `draw` gives others."""
        return self._reopen(seed).sample(count, draw)

    def figure(
        self, name: str | None = None, *, venue: str | None = None, width: str | float | None = None
    ) -> "Figure":
        """One of the run's figures, by default its first, for you to restyle and save."""
        from toys.runs.reporting.drawing import figure_of  # matplotlib is slow to import

        return figure_of(self, name, venue, width)

    def _reopen(self, seed: int | None) -> "Reopened":
        from toys.runs.execution.reopen import Reopened  # JAX is slow to import

        return Reopened(self, seed)

    def __repr__(self) -> str:
        return self._summary().as_text()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return self._summary().as_html()

    def _summary(self) -> Display:
        return Display(tables.heading(self), tables.verdict_table(self), tables.notes(self))


def load(folder: str | Path, *, experiment: str | Path | None = None) -> Results:
    """Open a finished run. Nothing in the folder is executed.

    For a run of your own file, figures, models and samples need that file as `experiment`.
    """
    return read_run(Results, folder, experiment)
