"""A finished run as Python sees it: what is stored, and its models, samples and figures."""

import html
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from toys.errors import InputError
from toys.plotting.choices import Chosen
from toys.plotting.venues import page_for
from toys.runs.experiment import Handle
from toys.runs.loading.catalog import run_folder, source_of
from toys.runs.loading.choice_files import choices_of
from toys.runs.loading.source import Experiment
from toys.runs.reporting.display import run_summary
from toys.runs.reporting.sheets import METRIC_COLUMNS, metric_rows
from toys.runs.schema import StoredRun, read_run
from toys.runs.storage.folder import Manifest

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from toys.analysis.probes.at_site import SiteProbe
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

    def model(
        self, job: str | None = None, seed: int | None = None, *, step: int | None = None
    ) -> Any:
        """A job's trained model. By default, that of the first job and the first seed.

        `step` gives it as it was during training: at 0, or at one of the job's `snapshots`.
        """
        return self._reopen(seed).model(job, step)

    def probe(self, name: str, layer: int | None = None, *, seed: int | None = None) -> "SiteProbe":
        """One of the paper's probes. By default, at the layer that the run chose for it."""
        opened = self._reopen(seed)
        index = self.seeds.index(opened.seed)
        return opened.probe(name, layer, {k: v[index] for k, v in self.metrics.items()})

    @property
    def world(self) -> Any:
        """The run's world, if it is one of sequences. It has `encode` and `decode`."""
        return self._reopen(None).world()

    def sample(self, count: int, *, seed: int | None = None, draw: int = 0) -> dict[str, Any]:
        """Examples from a seed's world, with their ground truth. Each `draw` gives others."""
        return self._reopen(seed).sample(count, draw)

    def figure(
        self,
        name: str | None = None,
        *,
        venue: str | None = None,
        width: str | float | None = None,
        ax: Any = None,
        **choices: Unpack[Chosen],
    ) -> "Figure":
        """One of the run's figures, by default its first. `choices` are those of `toys.plot`.

        Given your own `ax`, or one for each chosen panel, it draws there.
        """
        from toys.runs.reporting import drawing  # matplotlib is slow to import

        charts = partial(drawing.charts_of, self)
        return drawing.one_figure(charts, name, page_for(venue, width), choices_of(choices), ax)

    def to_frame(self) -> "DataFrame":
        """Every metric as a tidy pandas table, with the columns `metric`, `seed` and `value`."""
        from pandas import DataFrame  # slow to import

        return DataFrame([*metric_rows(self)], columns=METRIC_COLUMNS).astype({"value": float})

    def _reopen(self, seed: int | None) -> "Reopened":
        from toys.runs.execution.reopen import Reopened  # JAX is slow to import

        return Reopened(self, seed)

    def __repr__(self) -> str:
        return run_summary(self).as_text()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return run_summary(self).as_html()


class _Unmeasured(Results):
    """A run whose measuring failed. It has models and samples, and no numbers."""

    @property
    def source(self) -> Experiment:
        raise InputError(repr(self))

    def verify(self) -> None:
        raise InputError(repr(self))

    def to_frame(self) -> "DataFrame":
        raise InputError(repr(self))

    def __repr__(self) -> str:
        return (
            f"The run in {self.folder} is unfinished, because training or measuring failed. It "
            "gives only its models. Repeat its command to resume it."
        )

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return html.escape(repr(self))


def load(folder: str | Path, *, experiment: Handle | None = None) -> Results:
    """Open a finished run. Nothing in the folder is executed.

    Where there is no such folder, a name such as "onion" or "ideal-words/siglip" is a shipped run.
    For a run of your own file, figures, models and samples need that file as `experiment`.
    A run whose measuring failed opens with a warning, and gives only its models and samples.
    """
    path = run_folder(folder)
    held = None if (path / "results.json").exists() else Manifest.read(path)
    if not (held and held.measuring_failed):
        return read_results(path, experiment)
    known = held.model_dump(
        include={"experiment", "preset", "settings", "seeds", "seconds", "reused"}
    )
    unknown = "guessed", "differences", "departures", "diverged", "claims", "comparisons"
    file = None if held.built_in else f"{held.experiment}.py"
    known |= {name: [] for name in unknown} | {"metrics": {}, "environment": {}}
    run = _Unmeasured(**known, file=file, scale="modified")
    run.attach(path, experiment)
    warnings.warn(repr(run), stacklevel=2)
    return run


def read_results(folder: str | Path, experiment: Handle | None = None) -> Results:
    """A finished run, from its folder or a shipped run's name."""
    return read_run(Results, run_folder(folder), experiment)
