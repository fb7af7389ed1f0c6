"""A user's embeddings and their labels, from a file of named arrays or from a table."""

import json
import logging
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import ml_dtypes
import numpy as np
from jaxtyping import Float

from toys.errors import InputError
from toys.files.archives import MAX_ARRAY_BYTES, Archive, reading
from toys.files.tables import TABLE_SUFFIXES, read_table
from toys.files.tensors import read_tensors
from toys.worlds.vision.combinations import Labels
from toys.worlds.vision.labels import MOST_VALUES as MOST_VALUES
from toys.worlds.vision.labels import as_classes, require_concepts

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_FORMS = (
    "We read .npz, .safetensors and .pt files that hold 'embeddings' and an array for each "
    "concept, and .csv, .tsv and .parquet tables. For example: "
    "np.savez('mine.npz', embeddings=x, animal=np.asarray(animals, dtype=str))"
)


class Labelled(NamedTuple):
    """Embeddings, with each one's value of every concept."""

    embeddings: Float[np.ndarray, "count width"]
    labels: Labels  # each concept's values are numbered from 0, in sorted order


def read_embeddings(path: str | Path, concepts: tuple[str, ...]) -> Labelled:
    """Read embeddings, and the labels of some concepts. The file's extension decides its form."""
    with reading(path, "embeddings", _FORMS) as file:
        if file.suffix.lower() in TABLE_SUFFIXES:
            embeddings, columns = _from_table(read_table(file), concepts)
        elif file.suffix.lower() in (".safetensors", ".pt", ".pth"):
            if file.stat().st_size > 2 * MAX_ARRAY_BYTES:
                raise InputError("it is larger than the limit of 2 GiB")
            found = read_tensors(file)
            embeddings, columns = _from_arrays(found, lambda n: np.asarray(found[n]), concepts)
        else:
            archive = Archive(file)
            embeddings, columns = _from_arrays(archive.names, archive.whole, concepts)
        for name, column in zip(concepts, columns, strict=True):
            if column.shape not in ((len(embeddings),), (len(embeddings), 1)):
                raise InputError(
                    f"{name!r} has shape {column.shape}, but there are {len(embeddings)} embeddings"
                )
        return Labelled(embeddings, np.column_stack([*map(as_classes, concepts, columns)]))


def _checked(embeddings: np.ndarray) -> Float[np.ndarray, "count width"]:
    if embeddings.dtype == "V2":  # what np.savez makes of bfloat16
        embeddings = embeddings.view(ml_dtypes.bfloat16)
    if embeddings.ndim == 3 and embeddings.shape[1] == 1:  # batches of one, stacked
        embeddings = embeddings[:, 0]
    numbers = embeddings.dtype.kind in "iuf" or embeddings.dtype == ml_dtypes.bfloat16
    if embeddings.ndim != 2 or not numbers or not embeddings.size:
        raise InputError(
            f"'embeddings' must be a table of numbers, not {embeddings.dtype}{embeddings.shape}"
        )
    # Narrow types widen only to float32, which halves the memory. Analyses sum in float64.
    narrow = embeddings.dtype.kind in "fV" and embeddings.dtype.itemsize <= 4
    embeddings = embeddings.astype(np.float32 if narrow else float, copy=False)
    if not (finite := np.isfinite(embeddings).all(1)).all():
        raise InputError(f"row {finite.argmin()} of 'embeddings' is not finite")
    return embeddings


def _from_arrays(
    names: Collection[str], array: Callable[[str], np.ndarray], concepts: tuple[str, ...]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A concept is an array of that name, or a column of `labels`, which `names` may name."""
    if "embeddings" not in names:
        held = ", ".join(list(names)[:12]) or "nothing"
        raise InputError(f"it has no array 'embeddings', and holds {held}. {_FORMS}")
    embeddings, table = _checked(array("embeddings")), {}
    if "labels" in names:
        labels = array("labels")
        if labels.ndim != 2:
            raise InputError(
                f"'labels' must have a column for each concept, not shape {labels.shape}"
            )
        headings = array("names") if "names" in names else np.arange(labels.shape[1])
        if headings.shape != labels.shape[1:]:
            raise InputError(f"'names' must name the {labels.shape[1]} columns of 'labels'")
        table = dict(zip(headings.astype(str).tolist(), labels.T, strict=True))
    others = [name for name in names if name not in ("embeddings", "labels", "names")]
    require_concepts(concepts, [*table, *others])
    return embeddings, [table[name] if name in table else array(name) for name in concepts]


def _from_table(
    table: "DataFrame", concepts: tuple[str, ...]
) -> tuple[np.ndarray, list[np.ndarray]]:
    require_concepts(concepts, table.columns)
    if table.empty:
        raise InputError("it has no rows")
    names = _embedding_columns(table.drop(columns=list(concepts)))
    if len(names) == 1:
        embeddings = _vectors(table[names[0]])
    else:
        embeddings = np.column_stack([_numbers(table[name]) for name in names])
    shown = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
    logging.getLogger(__name__).info(f"Embeddings of width {embeddings.shape[-1]}, from {shown}")
    return _checked(embeddings), [table[name].to_numpy() for name in concepts]


def _embedding_columns(table: "DataFrame") -> list[str]:
    """A column of vectors, or else numbered columns, or else all that hold fractions.

    An id or an unused label is a number too, and must not be taken for a dimension.
    """
    vectors = [name for name in table.columns if _is_vector(table[name].iloc[0])]
    vectors = [name for name in vectors if name in ("embedding", "embeddings")] or vectors
    if len(vectors) > 1:
        raise InputError(f"{' and '.join(vectors)} all hold vectors. Name one of them 'embeddings'")
    by_stem: dict[str, list[str]] = {}
    for name in table.columns:
        if numbered := re.fullmatch(r"(\D*)\d+", name):
            by_stem.setdefault(numbered[1], []).append(name)
    longest = max(by_stem.values(), key=len, default=[])
    fractions = [name for name in table.columns if table[name].dtype.kind == "f"]
    if not vectors and len(longest) < 2 and len(fractions) < 2:
        raise InputError("it needs a column of vectors, or numbered columns such as e0, e1, ...")
    return vectors or (longest if len(longest) > 1 else fractions)


def _is_vector(cell: object) -> bool:
    return isinstance(cell, np.ndarray) or (isinstance(cell, str) and cell.startswith("["))


def _vectors(column: "Series") -> np.ndarray:
    try:
        return np.stack([json.loads(cell) if isinstance(cell, str) else cell for cell in column])
    except ValueError:
        raise InputError(
            f"each cell of {column.name!r} must be a whole list of one length, such as [0.1, 0.2]. "
            "Save vector.tolist(), since NumPy's own text leaves numbers out"
        ) from None


def _numbers(column: "Series") -> np.ndarray:
    import pandas as pd

    if column.dtype.kind not in "iuf":  # decimal commas, or a gap, which then shows as NaN
        column = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
    return np.asarray(column)
