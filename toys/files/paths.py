"""Checking the paths that users give."""

import re
from pathlib import Path

from toys.errors import InputError


def local_path(given: str | Path) -> Path:
    """A path to write to. `Path` would turn gs://bucket into a folder named `gs:` on this disk."""
    if scheme := re.match(r"([a-z][a-z0-9+.-]+):[/\\]", str(given), re.IGNORECASE):
        raise InputError(
            f"{scheme[1]}:// is not supported. Give a folder on a mounted file system, such as NFS."
        )
    return Path(given).expanduser()
