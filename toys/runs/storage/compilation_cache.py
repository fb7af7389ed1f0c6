"""JAX's persistent cache of compiled programs, kept beside the cached models."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from toys.runs.storage.environment import cache_folder
from toys.runs.storage.machine import instruction_set

MOST_BYTES = 2 * 2**30


def _folder() -> Path:
    """One for each kind of processor, since the nodes of a cluster often share a home."""
    return cache_folder() / "programs" / hashlib.sha256(instruction_set().encode()).hexdigest()[:12]


def trim() -> None:
    """Remove the programs that were used longest ago, down to the size limit."""
    with suppress(OSError):  # another run may be trimming too
        files, kept = {path: path.stat() for path in _folder().glob("*-cache")}, 0
        for path in sorted(files, key=lambda path: -files[path].st_atime):
            kept += files[path].st_size
            if kept > MOST_BYTES:
                path.unlink()


@contextmanager
def keeping_programs(wanted: bool) -> Iterator[None]:
    """Cache compiled programs inside this, unless the user has set up JAX's cache already."""
    folder, now = _folder(), jax.config.values
    try:
        if wanted := wanted and not now["jax_compilation_cache_dir"]:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # its entries are executable
    except OSError:
        wanted = False
    if not wanted:
        yield
        return
    ours = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
        "jax_persistent_cache_min_entry_size_bytes": -1,
        "jax_persistent_cache_enable_xla_caches": "none",  # those make parallel runs collide
    }
    before = {name: now[name] for name in ours}
    _configure(ours)
    try:
        with warnings.catch_warnings():
            # JAX compiles afresh what it cannot read, as when another worker is still writing it.
            warnings.filterwarnings(
                "ignore", "Error (reading|writing) persistent compilation cache"
            )
            yield
    finally:
        _configure(before)


def _configure(options: dict[str, Any]) -> None:
    for name, value in options.items():
        jax.config.update(name, value)
    reset_cache()
