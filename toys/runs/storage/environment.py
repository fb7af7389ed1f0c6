"""The environment variables that toyworlds reads. Neither changes a result."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from toys.errors import InputError
from toys.files.paths import local_path


def cache_folder() -> Path:
    """The cache's folder: `TOYS_CACHE_DIR`, or else the user's cache folder."""
    return local_path(os.environ.get("TOYS_CACHE_DIR") or user_cache_path("toyworlds"))


def checkpoint_seconds() -> float:
    """The least time between checkpoints: `TOYS_CHECKPOINT_SECONDS`, or else 30."""
    text = os.environ.get("TOYS_CHECKPOINT_SECONDS") or "30"
    try:
        return float(text)
    except ValueError:
        raise InputError(f"TOYS_CHECKPOINT_SECONDS must be a number, not {text!r}.") from None
