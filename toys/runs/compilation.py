"""JAX's persistent cache of compiled programs, kept beside the cached models."""

import hashlib
import re
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from toys.runs.environment import cache_folder
from toys.runs.machine import instruction_set

MOST_BYTES = 2 * 2**30
_WRITING_SECONDS = 10
_TROUBLE = re.compile(r"Error (reading|writing) persistent compilation cache entry for '(.*?)'")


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
    """A cache that the user has set up for JAX is left as it is."""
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
    before, show = {name: now[name] for name in ours}, warnings.showwarning

    def mend(message: Any, *where: Any, **options: Any) -> None:
        """JAX compiles an unreadable entry again, but would never replace it."""
        if trouble := _TROUBLE.match(str(message)):
            # Otherwise the disk is full, which the run reports, or another process is writing.
            if not (trouble[1] == "reading" and _remove_damaged(folder.glob(f"{trouble[2]}-*"))):
                return
            message = f"The program {trouble[2]} in {folder} is damaged, and will be made again."
        show(message, *where, **options)

    _configure(ours)
    warnings.showwarning = mend
    try:
        yield
    finally:
        warnings.showwarning = show
        _configure(before)


def _remove_damaged(paths: Iterable[Path]) -> bool:
    from jax._src.compilation_cache import decompress_executable

    found = False
    for path in paths:
        try:
            if time.time() - path.stat().st_mtime > _WRITING_SECONDS:
                decompress_executable(path.read_bytes())
        except OSError:
            continue
        except Exception:  # of whichever library compresses them
            path.unlink(missing_ok=True)
            found = True
    return found


def _configure(options: dict[str, Any]) -> None:
    for name, value in options.items():
        jax.config.update(name, value)
    reset_cache()
