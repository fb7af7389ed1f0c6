"""Writing a file so that a killed process or a full disk leaves the old one, never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def drafted(path: Path, content: bytes) -> Iterator[None]:
    """Write a file under a temporary name, and rename it if the block succeeds.

    The content is on the disk when this is entered, and takes its name when it is left.
    """
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        if error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it appears whole or not at all."""
    with drafted(path, content):
        pass
