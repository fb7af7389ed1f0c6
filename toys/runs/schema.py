"""What a finished run stores: `results.json` and `arrays.npz`, in format 1."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from toys.errors import InputError, did_you_mean
from toys.files.archives import as_npz
from toys.files.atomic import drafted
from toys.files.outputs import Outputs
from toys.runs.claims import Kind
from toys.runs.experiment import Handle, Headline
from toys.runs.metrics import Metric

FORMAT = 1
Verdict = Literal["holds", "fails", "inconclusive"]
Scale = Literal["paper", "reduced", "analogue", "modified", "custom"]


class Stored(BaseModel):
    """A part of a stored file: immutable, and with finite numbers only."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


AnyStored = TypeVar("AnyStored", bound=BaseModel)


class Summary(Stored):
    """One number per seed, their mean and its 95% interval."""

    values: list[float | None]
    mean: float | None
    interval: tuple[float, float] | None


class RuleResult(Summary):
    """`metric`, less `minus` if there is one, had to lie above and below these thresholds."""

    rule: str
    verdict: Verdict
    metric: str
    minus: str | None
    above: float | None
    below: float | None
    label: str = ""  # the metric's

    @model_validator(mode="before")
    @classmethod
    def _migrate_text(cls, stored: Any) -> Any:
        """Early runs in format 1 hold a rule only as text."""
        if not isinstance(stored, dict) or "metric" in stored:
            return stored
        match re.split(r" ([<>]) ", quantity := str(stored.get("rule"))):
            case [above, "<", quantity, "<", below]:
                pass
            case [quantity, ">", above]:
                below = None
            case [quantity, "<", below]:
                above = None
            case _:
                above = below = None
        metric, _, minus = quantity.partition(" - ")
        return stored | {"metric": metric, "minus": minus or None, "above": above, "below": below}

    @property
    def terms(self) -> tuple[float, str, float]:
        """The lower threshold, the quantity and the upper one, as the rule was when judged."""
        return (
            -inf if self.above is None else self.above,
            f"{self.metric} - {self.minus}" if self.minus else self.metric,
            inf if self.below is None else self.below,
        )


class Control(Summary):
    """The measurement that is shown beside a claim's own."""

    label: str
    metric: str


class Comparison(Summary):
    """Our values beside a published one. `matches` is None unless the setting is the paper's."""

    metric: str
    text: str
    low: float
    high: float
    source: str
    second_hand: bool
    matches: bool | None


class ClaimResult(Summary):
    """A claim with its verdict. The values and interval are those of its first rule."""

    id: str
    statement: str
    rule: str
    control: Control | None
    published: Comparison | None
    verdict: Verdict
    note: str | None
    extension: bool
    rules: list[RuleResult] = Field(min_length=1)
    requires: list[RuleResult]
    kind: Kind
    revised: str | None = None
    seeds_needed: int | None = None  # about how many would settle an inconclusive claim

    @model_validator(mode="before")
    @classmethod
    def _kind_is_optional(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and "kind" not in stored:
            return stored | {"kind": "extension" if stored.get("extension") else "paper"}
        return stored


class Difference(Stored):
    """A setting whose value is not the paper's."""

    setting: str
    ours: Any
    paper: Any


class Divergence(Stored):
    """Where a seed's loss stopped being finite."""

    job: str
    seed: int
    step: int


class StoredRun(Stored):
    """A finished run's settings, measurements and verdicts. It needs none of the run's code."""

    format: int = FORMAT
    experiment: str
    file: str | None = None  # the name of the user's own file, if the experiment is not built in
    preset: str
    scale: Scale
    settings: dict[str, Any]
    guessed: list[str]
    differences: list[Difference]
    departures: list[str]
    seeds: list[int]
    diverged: list[Divergence]
    seconds: float
    reused: int
    metrics: dict[str, list[float | None]]
    claims: list[ClaimResult]
    comparisons: list[Comparison]
    environment: dict[str, Any]
    arrays_checksum: str | None = None
    code: dict[str, str] | None = None  # our `version`, and a `digest` of all the source
    inputs: dict[str, str] = {}  # a digest of the file or folder that each setting names
    headline: Headline | None = None
    warnings: list[str] = []  # about the measurements, such as a fit that did not converge
    _folder: Path = PrivateAttr()
    _source: Handle | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _every_seed_has_its_values(self) -> Self:
        if not self.seeds or any(len(each) != len(self.seeds) for each in self.metrics.values()):
            raise ValueError("the metrics must have one value for each seed")
        return self

    def attach(self, folder: Path, source: Handle | None) -> None:
        """Say where the arrays are, and which code of the user's may be run to draw or load."""
        self._folder = folder.resolve()
        is_path = isinstance(source, str | Path)
        self._source = Path(str(source)).expanduser().resolve() if is_path else source

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def experiment_file(self) -> Handle | None:
        """The user's file or object that the caller has allowed to be run, if any."""
        return self._source

    @property
    def main_claim(self) -> ClaimResult | None:
        """The claim of the kind `headline`, if the run has one."""
        return next((claim for claim in self.claims if claim.kind == "headline"), None)

    @property
    def measured_seeds(self) -> list[int]:
        """The seeds that did not diverge, in the order of the rows that `results[name]` gives."""
        lost = {divergence.seed for divergence in self.diverged}
        return [seed for seed in self.seeds if seed not in lost]

    def __getitem__(self, name: str | Metric) -> np.ndarray:
        """A stored number or array, with a row per measured seed."""
        name = str(name)
        if name in self.metrics:
            by_seed = dict(zip(self.seeds, self.metrics[name], strict=True))
            return np.array([by_seed[seed] for seed in self.measured_seeds], dtype=float)
        with self._arrays() as arrays:
            if name in arrays:
                return np.asarray(arrays[name])
        known = [*self.metrics, *self._array_names()]
        raise InputError(f"The run has no measurement {name!r}.{did_you_mean(name, known)}")

    def __contains__(self, name: str | Metric) -> bool:
        return str(name) in self.metrics or str(name) in self._array_names()

    def _array_names(self) -> list[str]:
        with self._arrays() as arrays:
            return list(arrays)

    def verify(self) -> None:
        """Raise an `InputError` unless the arrays are those that these results were saved with."""
        path = self.folder / "arrays.npz"
        seen = path.stat() if path.is_file() else None
        found = seen and _checksum(path, seen.st_size, seen.st_ctime_ns, seen.st_ino)
        if not found or self.arrays_checksum not in (None, found):
            fault = "damaged" if found else "missing"
            raise InputError(f"{path} is {fault}. Repeat the run's command to measure it again.")

    @contextmanager
    def _arrays(self) -> Iterator[Any]:
        path = self.folder / "arrays.npz"
        self.verify()
        try:
            with np.load(path) as arrays:
                yield arrays
        except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
            raise InputError(f"Cannot read {path}: {error}") from None

    def columns(self, names: Iterable[str | Metric]) -> np.ndarray:
        """Several numbers side by side, with a row per measured seed."""
        return np.column_stack([self[name] for name in names])

    def published(self, names: Iterable[str | Metric]) -> list[tuple[float, float] | None]:
        """The published range of each of these metrics, where there is one."""
        known = {each.metric: (each.low, each.high) for each in self.comparisons}
        return [known.get(str(name)) for name in names]


AnyRun = TypeVar("AnyRun", bound=StoredRun)


@lru_cache(maxsize=64)
def _checksum(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save(results: StoredRun, arrays: Mapping[str, Any], folder: Path) -> None:
    """Write a run. The old results stay until the new are whole, and their figures go with them."""
    packed = as_npz(arrays, compressed=True)
    checksum = hashlib.sha256(packed).hexdigest()
    results = results.model_copy(update={"arrays_checksum": checksum})
    text = as_json(results)
    with drafted(folder / "results.json", text), drafted(folder / "arrays.npz", packed):
        if not _holds_the_same(folder, results):
            remove_figures(folder / "figures")
            (folder / "results.json").unlink(missing_ok=True)


def as_json(results: StoredRun) -> bytes:
    """The content of `results.json`."""
    return results.model_dump_json(indent=1).encode() + b"\n"


def _holds_the_same(folder: Path, new: StoredRun) -> bool:
    with suppress(InputError):
        old = read_run(StoredRun, folder)
        return (old.metrics, old.arrays_checksum) == (new.metrics, new.arrays_checksum)
    return False


def remove_figures(folder: Path) -> None:
    """Delete the figures that we drew, apart from any that have been edited."""
    Outputs(folder).remove_all()


class NewerFormatError(InputError):
    """The file is whole, and a later release wrote it."""


def read_versioned(path: Path) -> dict[str, Any]:
    """One of a run folder's JSON files, if this release understands its format."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise InputError(f"{path} was not written by toyworlds.")
    if content["format"] > FORMAT:
        raise NewerFormatError(
            f"{path} is in format {content['format']}, and this release reads up to {FORMAT}. "
            "Upgrade toyworlds."
        )
    return content


def read_stored(kind: type[AnyStored], path: Path) -> AnyStored:
    """Read and validate one of our JSON files, or say where it is damaged."""
    try:
        return kind.model_validate(read_versioned(path))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path} is damaged at {where or 'its top'}: {problem['msg']}.") from None


def read_run(kind: type[AnyRun], folder: str | Path, experiment: Handle | None = None) -> AnyRun:
    """Read a finished run's `results.json`, or say why the folder holds none."""
    folder = Path(folder).expanduser()
    path = folder / "results.json"
    if not path.is_file():
        if (folder / "run.json").is_file():
            raise InputError(f"The run in {folder} is unfinished. Repeat its command to resume it.")
        if (folder / "sweep.json").is_file():
            raise InputError(
                f"{folder} is a sweep. Its runs are the folders in {folder / 'cells'}."
            )
        raise InputError(f"{folder} is not a run folder: there is no {path}.")
    run = read_stored(kind, path)
    run.attach(folder, experiment)
    return run
