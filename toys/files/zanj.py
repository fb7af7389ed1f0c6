"""The `.zanj` files of maze-dataset and maze-transformer, read without those libraries.

One is a zip. `__zanj__.json` holds small arrays and lists itself, and refers to a member for each
large one.
"""

import base64
import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from toys.errors import InputError
from toys.files.archives import Archive
from toys.files.reading import MAX_FILE_BYTES


class Zanj:
    """An open file, whose `index` has the entries that `array` and `items` take."""

    def __init__(self, path: Path) -> None:
        self._archive = Archive(path)
        self.index: dict[str, Any] = json.loads(self._member("__zanj__.json"))

    def array(self, entry: Any) -> np.ndarray:
        """An array, however the file keeps it."""
        if not isinstance(entry, dict):
            return np.asarray(entry)
        if "$ref" in entry:
            return self._archive.whole(entry["$ref"].removesuffix(".npy"))
        if not isinstance(entry["data"], str):
            return np.asarray(entry["data"])
        decode = bytes.fromhex if "array_hex" in str(entry.values()) else base64.b64decode
        return np.frombuffer(decode(entry["data"]), entry["dtype"]).reshape(entry["shape"])

    def items(self, entry: Any) -> list[Any]:
        """A list, which if long is a member with an item on each line."""
        if isinstance(entry, list):
            return entry
        return [json.loads(line) for line in self._member(entry["$ref"]).splitlines()]

    def _member(self, name: str) -> bytes:
        with ZipFile(self._archive.path) as archive:
            if archive.getinfo(name).file_size > MAX_FILE_BYTES:
                raise InputError(f"its {name} is larger than the limit of 256 MiB")
            return archive.read(name)
