"""A user's embeddings and their labels, as an .npz file. Nothing in it is unpickled."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from toys.errors import InputError, did_you_mean
from toys.files.archives import Archive, reading
from toys.worlds.vision.combinations import Labels

MOST_VALUES = 256


class Labelled(NamedTuple):
    """Embeddings, with each one's value of every concept."""

    embeddings: Float[np.ndarray, "count width"]
    labels: Labels  # each concept's values are numbered from 0, in sorted order


def read_embeddings(path: str | Path, concepts: tuple[str, ...]) -> Labelled:
    """Read embeddings and their labels from an `.npz` file.

    A concept is an array of that name, or a column of `labels`, which `names` may name.
    """
    with reading(path, "embeddings") as file:
        archive = Archive(file)
        embeddings = archive.whole("embeddings")
        if embeddings.ndim != 2 or embeddings.dtype.kind not in "iuf" or not embeddings.size:
            raise InputError(
                f"'embeddings' must be a table of numbers, not {embeddings.dtype}{embeddings.shape}"
            )
        if not (finite := np.isfinite(embeddings).all(1)).all():
            raise InputError(f"row {finite.argmin()} of 'embeddings' is not finite")
        table = _table(archive)
        known = [*table, *(n for n in archive.names if n not in ("embeddings", "labels", "names"))]
        columns = []
        for name in concepts:
            if name not in known:
                hint = did_you_mean(name, known).rstrip(".")
                raise InputError(f"it has no concept {name!r} for world.concepts.{hint}")
            column = table[name] if name in table else archive.whole(name)
            columns.append(_numbered(name, column, len(embeddings)))
        return Labelled(embeddings.astype(float), np.column_stack(columns))


def _table(archive: Archive) -> dict[str, np.ndarray]:
    if "labels" not in archive.names:
        return {}
    labels = archive.whole("labels")
    if labels.ndim != 2:
        raise InputError(f"'labels' must have a column for each concept, not shape {labels.shape}")
    names = archive.whole("names") if "names" in archive.names else np.arange(labels.shape[1])
    if names.shape != labels.shape[1:]:
        raise InputError(f"'names' must name the {labels.shape[1]} columns of 'labels'")
    return dict(zip(names.astype(str).tolist(), labels.T, strict=True))


def _numbered(name: str, column: np.ndarray, count: int) -> np.ndarray:
    if column.shape not in ((count,), (count, 1)):
        raise InputError(f"{name!r} has shape {column.shape}, but there are {count} embeddings")
    if column.dtype.kind == "f" and np.isnan(column).any():
        raise InputError(f"row {np.isnan(column).argmax()} of {name!r} has no value")
    values, numbers = np.unique(column.ravel(), return_inverse=True)
    if not 2 <= len(values) <= MOST_VALUES:
        raise InputError(f"{name!r} must have 2 to {MOST_VALUES} values, not {len(values)}")
    return numbers
