"""Each seed's measurements, kept in the run folder under a digest of all that they depend on."""

import json
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from zipfile import BadZipFile

import jax
import numpy as np

from toys.files.archives import as_npz
from toys.files.atomic import write_atomically
from toys.runs.storage.folder import MEASURED, Manifest
from toys.training.checkpoints import Status
from toys.training.fingerprint import digest

_JAX_OPTIONS = ("jax_enable_x64", "jax_default_prng_impl", "jax_threefry_partitionable")


@dataclass(frozen=True)
class KeptMeasurements:
    """The measurements in a run folder that were made on this `basis`."""

    folder: Path
    basis: str

    @classmethod
    def of(cls, folder: Path, run: Manifest, code: str, device: str) -> "KeptMeasurements":
        """Every installed library counts, since a user's `measure` may call any of them."""
        libraries = sorted({f"{each.name} {each.version}" for each in distributions()})
        options = [jax.config.values.get(name) for name in _JAX_OPTIONS]
        request = run.model_dump_json(include={"experiment", "preset", "settings", "inputs"})
        return cls(folder, digest(code, request, device, libraries, options))

    def load(self, seed: int, models: Iterable[Status]) -> dict[str, np.ndarray] | None:
        """What was measured on these very checkpoints, if it is here and whole."""
        damage = OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error
        with suppress(*damage), self._path(seed).open("rb") as file, np.load(file) as stored:
            key, names = json.loads(stored["about"].item())
            if key == self._key(seed, models):
                return {name: stored[str(index)] for index, name in enumerate(names)}
        return None

    def save(self, seed: int, models: Iterable[Status], measured: Mapping[str, np.ndarray]) -> None:
        # The arrays are numbered, since a zip file cannot hold every name.
        about = json.dumps([self._key(seed, models), list(measured)])
        arrays = {str(index): array for index, array in enumerate(measured.values())}
        self._path(seed).parent.mkdir(exist_ok=True)
        write_atomically(self._path(seed), as_npz({"about": about, **arrays}, compressed=True))

    def _key(self, seed: int, models: Iterable[Status]) -> str:
        return digest(self.basis, seed, sorted((each.identity, each.weights) for each in models))

    def _path(self, seed: int) -> Path:
        return self.folder / MEASURED / f"seed-{seed}.npz"
