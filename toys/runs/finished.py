"""Recognising a run that has nothing left to do, without tracing its jobs."""

from contextlib import suppress
from pathlib import Path

from toys.errors import InputError, RunError
from toys.files.outputs import Outputs
from toys.runs.execution.plan import store_in
from toys.runs.loading.request import Request
from toys.runs.results import Results, read_results
from toys.runs.storage.digests import code_digest
from toys.runs.storage.folder import Manifest, conflict
from toys.runs.storage.measurements import KeptMeasurements
from toys.training.checkpoints import Status


def finished_run(request: Request, folder: Path, device: str) -> Results | None:
    """The results in `folder`, if running the request there would only write them again.

    A user's jobs are always traced, since their data may come from files that nothing watches.
    """
    wanted = Manifest.of(request)
    if request.experiment.file or conflict(folder, wanted) or not (held := Manifest.read(folder)):
        return None
    if (held.seeds, held.code) != (wanted.seeds, code_digest(request)) or held.measuring_failed:
        return None
    kept = KeptMeasurements.of(folder, wanted, held.code, device)
    with suppress(InputError, RunError):  # which a damaged file raises, and a whole run repairs
        if all(kept.load(seed, _models(folder, held, seed)) for seed in held.seeds):
            (results := read_results(folder)).verify()
            return results if Outputs(folder / "figures").is_whole() else None
    return None


def _models(folder: Path, held: Manifest, seed: int) -> list[Status]:
    units = {tuple(unit.split("/")): identity for unit, identity in held.identities.items()}
    stores = [
        store_in(folder, job, seed, each) for (job, n), each in units.items() if n == str(seed)
    ]
    return [status for store in stores if (status := store.status()) and status.finished]
