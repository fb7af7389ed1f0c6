"""What every reader of a user's data file shares: the size limit, decoding, and naming the file."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from charset_normalizer import from_bytes

from toys.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_ANY_MESS = 100.0  # moves, mazes and settings are not prose, and must not be refused for that
Parsed = TypeVar("Parsed")


def parse_file(path: str | Path, what: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    """Parse a file's bytes. `parse` may raise an `InputError` whose text ends a sentence."""
    path = Path(path).expanduser()
    try:
        return parse(read_at_most(path, MAX_FILE_BYTES))
    except (InputError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        if path.is_dir():
            reason = "it is a folder. Join its text files into one, and name that"
        raise InputError(f"Cannot read {what} from {path}: {reason}.") from None


def read_at_most(path: Path, most: int) -> bytes:
    """Read a file of up to `most` bytes. That also limits a pipe, which has no size."""
    with path.open("rb") as file:
        if path.stat().st_size > most or len(content := file.read(most + 1)) > most:
            limit = f"{most >> 20} MiB" if most >> 20 else f"{most >> 10} KiB"
            raise InputError(f"it is larger than the limit of {limit}")
    return content


def as_text(content: bytes) -> str:
    """Decode a user's file, whatever its line endings."""
    decoded = from_bytes(content, cp_isolation=_ENCODINGS, threshold=_ANY_MESS).best()
    if decoded is None:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252")
    # Joining files leaves byte order marks inside, and DOS ended a file with Ctrl-Z.
    text = str(decoded).replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")
