"""dSprites, 3D Shapes, or a folder of labelled images. Only a sample of the images is kept."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import h5py
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, UInt8
from PIL import Image

from toys.errors import InputError
from toys.files.archives import MAX_ARRAY_BYTES, Archive, reading
from toys.files.tables import TABLE_SUFFIXES
from toys.worlds.vision.combinations import Labels, cell_of, evenly_spaced
from toys.worlds.vision.image_folders import labelled_files, read_picture
from toys.worlds.vision.labels import require_concepts
from toys.worlds.vision.sprites import Images

DSPRITES = ("colour", "shape", "size", "orientation", "x", "y")
SHAPES_3D = ("floor", "wall", "colour", "size", "shape", "orientation")
MOST_KEPT = 200_000
_TEST_FRACTION = 8  # one in so many of a combination's images
_BLOCK_BYTES = 2**28  # holds the 15,000 rows that a chunk of 3dshapes.h5 spans
_FORMS = (
    "We read dSprites as .npz or .hdf5, 3D Shapes as .h5, and a folder of images with a "
    "labels.csv, which has a column 'file' and one for each concept"
)
Pictures = UInt8[np.ndarray, "count pixels pixels 3"]


class _Contents(NamedTuple):
    factors: tuple[str, ...]
    table: np.ndarray  # a row for each image
    shape: tuple[int, ...]  # of the images' array
    rows: Callable[[Int[np.ndarray, " count"]], Iterator[np.ndarray]]


class FileGrid:
    """Stands in for a `SpriteGrid`. A concept's values are spread over those that the file has."""

    def __init__(
        self,
        path: str | Path,
        concepts: tuple[str, ...],
        values: tuple[int, ...],
        pixels: int,
        most: int = MOST_KEPT,
    ) -> None:
        self.path, self.values, self.pixels = path, values, pixels
        with reading(path, "images", _FORMS) as file:
            self._contents = _open(file, concepts, pixels)
            factors, table, shape, _ = self._contents
            if table.shape != (shape[0], len(factors)) or shape[3:] not in ((), (3,)):
                raise InputError(f"images of shape {shape} and labels {table.shape} do not match")
            labels = np.column_stack([*map(self._labels, concepts, values)])
            usable = np.flatnonzero((labels >= 0).all(1))
            usable = np.random.default_rng(0).permutation(usable)
            cells = cell_of(labels[usable], values)
            counts = np.bincount(cells, minlength=np.prod(values))
            if counts.min() < 2:
                raise InputError("it has fewer than two images of some combination")
        self._side = min(pixels, shape[1])  # a larger image is made only when it is needed
        most = min(most, MAX_ARRAY_BYTES // (3 * self._side**2)) // len(counts)
        places = (counts.cumsum() - counts)[:, None] + np.arange(min(counts.min(), max(most, 2)))
        self._kept = usable[np.argsort(cells, kind="stable")][places]  # by combination

    def _labels(self, concept: str, count: int) -> Int[np.ndarray, " images"]:
        """Negative for a value that is not used."""
        factors, table, *_ = self._contents
        require_concepts((concept,), factors)
        distinct, classes = np.unique(table[:, factors.index(concept)], return_inverse=True)
        # dSprites makes a whole turn, but its square is the same again after a quarter.
        turns = factors is DSPRITES and concept == "orientation"
        available = len(distinct) // 4 if turns else len(distinct)
        if count > available:
            raise InputError(f"world.values asks for {count} of {concept}, and it has {available}")
        numbers = np.full(len(distinct), -1)
        numbers[evenly_spaced(count, available)] = range(count)
        return np.asarray(numbers[classes])

    @cached_property
    def _pictures(self) -> UInt8[np.ndarray, "cells each pixels pixels 3"]:
        order = np.argsort(self._kept, None)
        pictures = np.empty((len(order), self._side, self._side, 3), np.uint8)
        with reading(self.path, "images"):
            pieces = self._contents.rows(self._kept.ravel()[order])
            for place, raw in zip(order, (row for piece in pieces for row in piece), strict=True):
                # dSprites's pixels are 0 or 1.
                image = Image.fromarray(255 * (raw > 0).astype(np.uint8) if raw.ndim == 2 else raw)
                image = image.convert("RGB").resize((self._side,) * 2, Image.Resampling.BOX)
                pictures[place] = np.asarray(image)
        return pictures.reshape(*self._kept.shape, *pictures.shape[1:])

    def examples(self, seed: int, labels: Labels, *, test: bool = False) -> Pictures:
        """A distinct image for each row of labels. No test image is ever among the others."""
        cells, each = cell_of(labels, self.values), self._kept.shape[1]
        boundary = max(each // _TEST_FRACTION, 1)
        part = np.arange(boundary) if test else np.arange(boundary, each)
        random, places = np.random.default_rng([seed, test]), np.empty(len(cells), int)
        for cell, count in zip(*np.unique(cells, return_counts=True), strict=True):
            if count > len(part):
                raise InputError(
                    f"{count:,} {'test' if test else 'training'} images of one combination are "
                    f"needed, and the sample of {self.path} has {len(part):,}. Lower the "
                    "settings that count images or volumes, or world.values."
                )
            places[cells == cell] = random.permutation(part)[:count]
        return np.asarray(self._pictures[cells, places])

    def images(self, examples: UInt8[Array, "*batch pixels pixels 3"]) -> Images:
        shape = *examples.shape[:-3], self.pixels, self.pixels, 3
        return jnp.asarray(jax.image.resize(jnp.asarray(examples) / 255, shape, "linear"))


def _open(path: Path, concepts: tuple[str, ...], pixels: int) -> _Contents:
    if path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES:
        files, table = labelled_files(path, concepts)

        def rows(wanted: np.ndarray) -> Iterator[np.ndarray]:
            return (read_picture(files[row], pixels)[None] for row in wanted)

        return _Contents(concepts, table, (len(files), pixels, pixels, 3), rows)
    if h5py.is_hdf5(path):
        return _open_hdf5(path)
    archive = Archive(path)  # dSprites's `metadata` is a Python 2 pickle, and is never opened
    if "imgs" not in archive.names:
        raise InputError(f"it has no array 'imgs', only {', '.join(archive.names[:12])}. {_FORMS}")
    shape, table = archive.shape("imgs"), archive.whole("latents_classes")
    return _Contents(DSPRITES, table, shape, partial(archive.rows, "imgs"))


def _open_hdf5(file: Path) -> _Contents:
    layouts = (SHAPES_3D, "images", "labels"), (DSPRITES, "imgs", "latents/classes")
    with h5py.File(file) as opened:
        for factors, images, labels in layouts:
            if images in opened and labels in opened and opened[images].dtype == np.uint8:
                rows = partial(_hdf5_rows, file, images)
                return _Contents(factors, opened[labels][...], opened[images].shape, rows)
    raise InputError(
        "3D Shapes has 'images' of uint8 and 'labels', and dSprites 'imgs' and 'latents/classes'"
    )


def _hdf5_rows(file: Path, name: str, wanted: np.ndarray) -> Iterator[np.ndarray]:
    with h5py.File(file) as opened:
        images = opened[name]
        # Whole chunks at a time, or each is inflated again for every row that it spans.
        most = max(_BLOCK_BYTES // np.prod(images.shape[1:]), 1)
        count = min(images.chunks[0] if images.chunks else 1, most)
        for block in np.split(wanted, np.flatnonzero(np.diff(wanted // count)) + 1):
            yield images[block[0] : block[-1] + 1][block - block[0]]
