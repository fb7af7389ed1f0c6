"""Finished models, kept by identity for any later run of any experiment."""

import warnings

from toys.errors import RunError
from toys.runs.storage.environment import cache_folder
from toys.training.checkpoints import Store


def _entry(store: Store, lineage: str) -> Store:
    name = f"{store.identity}-{lineage}" if lineage else store.identity
    return Store(cache_folder() / "models" / name, store.identity)


def fetch(store: Store, lineage: str) -> bool:
    """Copy the job's finished checkpoint into the run, if the cache has it whole."""
    entry = _entry(store, lineage)
    try:
        entry.remove_damaged()
        return store.copy_from(entry)
    except (OSError, RunError):
        return False  # it is being cleared, or cannot be read; training is always possible


def keep(store: Store, lineage: str, label: str) -> None:
    """Copy a finished checkpoint into the cache. `label` says in listings what trained it."""
    entry = _entry(store, lineage)
    try:
        entry.remove_damaged()
        entry.copy_from(store)
        (entry.folder / "label.txt").write_text(label, encoding="utf-8")
    except (OSError, RunError) as error:
        warnings.warn(
            f"Models are not being cached: {getattr(error, 'strerror', error)}.", stacklevel=1
        )
