"""Writing an .npz file, and reading its arrays whole or in part. Nothing is ever unpickled."""

import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from toys.errors import InputError, did_you_mean

MAX_ARRAY_BYTES = 2**30
_BLOCK_BYTES = 2**24
# What zipfile, NumPy and h5py raise on a damaged file.
_DAMAGE = (ValueError, KeyError, TypeError, OSError, EOFError, RuntimeError, BadZipFile, zlib.error)


@contextmanager
def reading(path: str | Path, what: str, forms: str = "") -> Iterator[Path]:
    """Turn any failure to read an archive into an `InputError`.

    It names the file, and the `forms` that are read if it is of none. An `InputError` inside gives
    a reason that ends a sentence.
    """
    file = Path(path).expanduser()
    try:
        file.stat()
        yield file
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or str(error)
        if not (isinstance(error, InputError) or getattr(error, "errno", None)):
            reason = f"it is damaged or of another kind ({reason.strip()}). {forms}".rstrip(". ")
        end = "" if reason.endswith("?") else "."
        raise InputError(f"Cannot read {what} from {file}: {reason}{end}") from None


def as_npz(arrays: Mapping[str, ArrayLike], *, compressed: bool = False) -> bytes:
    """The content of an `.npz` file. `np.savez` would take the name "file" for its own argument."""
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED if compressed else ZIP_STORED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return content.getvalue()


class Archive:
    """An `.npz` file whose arrays are read one at a time, and never unpickled."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with ZipFile(path) as archive:
            self.names = [n.removesuffix(".npy") for n in archive.namelist() if n.endswith(".npy")]

    def shape(self, name: str) -> tuple[int, ...]:
        with self._opened(name) as (_, shape, _, _):
            return shape

    def whole(self, name: str) -> np.ndarray:
        with self._opened(name) as (stream, shape, by_column, dtype):
            if prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
                raise InputError(f"{name!r} is larger than the limit of 1 GiB")
            flat = np.frombuffer(stream.read(prod(shape) * dtype.itemsize), dtype)
            return flat.reshape(shape, order="F" if by_column else "C")

    def rows(self, name: str, wanted: Int[np.ndarray, " count"]) -> Iterator[np.ndarray]:
        """The wanted rows, which must be sorted, in pieces. The rest are inflated and dropped."""
        with self._opened(name) as (stream, shape, by_column, dtype):
            if by_column:
                raise InputError(f"{name!r} is stored by columns. Save np.ascontiguousarray of it")
            row_bytes = prod(shape[1:]) * dtype.itemsize
            count = max(_BLOCK_BYTES // row_bytes, 1)
            for start in range(0, wanted[-1] + 1, count):
                block = np.frombuffer(stream.read(count * row_bytes), dtype)
                block = block.reshape(min(count, shape[0] - start), *shape[1:])
                yield block[wanted[(start <= wanted) & (wanted < start + count)] - start]

    @contextmanager
    def _opened(self, name: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype]]:
        if name not in self.names:
            raise InputError(
                f"it has no array {name!r}.{did_you_mean(name, self.names)}".rstrip(".")
            )
        with ZipFile(self.path) as archive, archive.open(f"{name}.npy") as stream:
            npy = np.lib.format
            first = npy.read_magic(stream) == (1, 0)
            header = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
            if header[2].hasobject:
                raise InputError(
                    f"{name!r} holds pickled objects. Save it as np.asarray(column, dtype=str)"
                )
            yield stream, *header
