"""A user's labels as classes. A slip or a gap must not become a class of its own."""

import logging
import unicodedata
import warnings
from collections.abc import Collection

import numpy as np
from jaxtyping import Int

from toys.errors import InputError, did_you_mean

MOST_VALUES = 256
# What an empty cell becomes on its way through pandas, R or a spreadsheet.
_GAPS = ("", "nan", "NaN", "NAN", "None", "<NA>", "NaT", "NA", "N/A", "n/a", "#N/A", "NULL", "null")
_SHOWN = 12


def require_concepts(concepts: tuple[str, ...], known: Collection[str]) -> None:
    """Refuse a concept that a file lacks, with the nearest that it has."""
    for name in concepts:
        if name not in known:
            hint = did_you_mean(name, known).rstrip(".")
            raise InputError(f"it has no concept {name!r} for world.concepts.{hint}")


def as_classes(name: str, column: np.ndarray) -> Int[np.ndarray, " rows"]:
    """Number a concept's values from 0 in sorted order, and log the classes that were found."""
    column = _tidied(column.ravel())
    gaps = np.isin(column, _GAPS) if column.dtype.kind == "U" else np.isnan(column)
    if gaps.any():
        first = gaps.argmax()
        raise InputError(
            f"row {first} of {name!r} has no value, only {str(column[first])!r} "
            f"({gaps.sum():,} of {len(gaps):,} rows). Remove those rows, or give them a class"
        )
    values, numbers, counts = np.unique(column, return_inverse=True, return_counts=True)
    if not 2 <= len(values) <= MOST_VALUES:
        raise InputError(f"{name!r} must have 2 to {MOST_VALUES} values, not {len(values)}")
    if (
        column.dtype.kind == "i"
        and len(values) > 3
        and values.tolist() == [*range(-1, len(values) - 1)]
    ):
        raise InputError(
            f"{counts[0]:,} rows of {name!r} are -1, which is pandas's code for no value. Remove "
            "those rows, or add 1 to the column if -1 is a class"
        )
    names = [str(value) for value in values]
    if len({each.casefold() for each in names}) < len(names):
        warnings.warn(f"Some classes of {name!r} differ only in letter case.", stacklevel=1)
    listed = [f"{each} ({count:,})" for each, count in zip(names, counts, strict=True)]
    more = ", ..." if len(listed) > _SHOWN else ""
    message = f"The {len(values)} classes of {name}: {', '.join(listed[:_SHOWN])}{more}"
    logging.getLogger(__name__).info(message)
    return np.asarray(numbers)


def _tidied(column: np.ndarray) -> np.ndarray:
    """Text without stray spaces, and fractions without the noise of float32's last digit."""
    if column.dtype.kind in "biu":
        return column
    if column.dtype.kind in "fV":
        values, places = np.unique(column.astype(float), return_inverse=True)
        return np.array([v if v.is_integer() else float(f"{v:.6g}") for v in values])[places]
    texts = (each.decode() if isinstance(each, bytes) else str(each) for each in column.tolist())
    return np.array([" ".join(unicodedata.normalize("NFC", text).split()) for text in texts])
