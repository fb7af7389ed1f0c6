"""Writing into a folder that the user also works in. Only what we wrote is replaced or removed."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from toys.files.atomic import write_atomically

LEDGER = ".toyworlds.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def has_mark(path: Path, mark: str) -> bool:
    """Whether a file begins by saying that we wrote it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark.encode() in file.read(200)


class Outputs:
    """A folder with a hidden ledger of the files that we wrote in it, and their digests."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digests: dict[str, list[str]] = {}
        with suppress(OSError, ValueError, AttributeError, TypeError):
            stored = json.loads((folder / LEDGER).read_bytes())
            # A ledger may have come with someone else's run, and must not reach out of its folder.
            self._digests = {k: list(v) for k, v in stored.items() if Path(k).name == k}

    def __contains__(self, name: str) -> bool:
        return name in self._digests

    def adopt(self, names: Iterable[str]) -> None:
        """Count as ours these files, which a release that kept no ledger wrote."""
        for name in names:
            if name not in self and (self.folder / name).is_file():
                self._digests[name] = [_digest((self.folder / name).read_bytes())]

    def write(self, files: Mapping[str, bytes]) -> list[Path]:
        """Write files by name. Where the user has edited or made one, ours goes beside it."""
        placed = {self._place(name, content): content for name, content in files.items()}
        self.folder.mkdir(parents=True, exist_ok=True)
        # The ledger goes first and keeps both versions, so that a kill leaves neither a stranger.
        for name, content in placed.items():
            before = self._on_disk(name)
            self._digests[name] = sorted({_digest(content), before or _digest(content)})
        self._save()
        for name, content in placed.items():
            write_atomically(self.folder / name, content)
        return [self.folder / name for name in placed]

    def is_whole(self) -> bool:
        """Whether we have written files here, and every one is still as we wrote it."""
        unchanged = (self._on_disk(name) in digests for name, digests in self._digests.items())
        return bool(self._digests) and all(unchanged)

    def remove_all(self) -> None:
        """Remove every file that we wrote and that has not been edited since."""
        for name in self._digests:
            if self._on_disk(name) in self._digests[name]:
                (self.folder / name).unlink()

    def _on_disk(self, name: str) -> str | None:
        path = self.folder / name
        return _digest(path.read_bytes()) if path.is_file() else None

    def _place(self, name: str, content: bytes) -> str:
        wanted = self.folder / name
        while self._on_disk(name) not in (None, _digest(content), *self._digests.get(name, ())):
            name = f"{Path(name).stem}.new{wanted.suffix}"
        if name != wanted.name:
            warnings.warn(
                f"{wanted} was edited or is not ours, so it is kept, and the new one is {name}. "
                "Delete it to have it written again.",
                stacklevel=1,
            )
        return name

    def _save(self) -> None:
        text = json.dumps(self._digests, indent=1, sort_keys=True)
        write_atomically(self.folder / LEDGER, text.encode())
