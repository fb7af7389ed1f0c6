"""What every reader of a user's data file shares: the size limit, decoding, and naming the file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from toys.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
Parsed = TypeVar("Parsed")


def parse_file(path: str | Path, what: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    """`parse` gives its reasons as an `InputError` that ends a sentence."""
    path = Path(path).expanduser()
    try:
        return parse(read_at_most(path, MAX_FILE_BYTES))
    except (InputError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot read {what} from {path}: {reason}.") from None


def read_at_most(path: Path, most: int) -> bytes:
    """A pipe or a device has no size, so the reading itself is limited too."""
    with path.open("rb") as file:
        if path.stat().st_size > most or len(content := file.read(most + 1)) > most:
            limit = f"{most >> 20} MiB" if most >> 20 else f"{most >> 10} KiB"
            raise InputError(f"it is larger than the limit of {limit}")
    return content


def as_text(content: bytes) -> str:
    """UTF-8 or UTF-16, with any line endings. Other bytes, such as Latin-1 names, are replaced."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    # Joining files leaves byte order marks inside, and DOS ended a file with Ctrl-Z.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a")
