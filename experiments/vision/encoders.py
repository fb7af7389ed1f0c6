"""Where a run's images and embeddings come from, and the job that trains our own encoder."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import prod
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

from toys.analysis.batching import map_in_batches, take
from toys.models.pretrained.hugging_face import Pretrained
from toys.models.vision.convolutions import ConvEncoder, ResNet
from toys.models.vision.heads import Classifier, Encoder
from toys.runs.storage.embedding_cache import embed_cached
from toys.training.job import Context, Job, fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.vision.combinations import Labels, every_combination
from toys.worlds.vision.image_files import MOST_KEPT, FileGrid
from toys.worlds.vision.sprite_grids import SpriteGrid
from toys.worlds.vision.sprites import as_pictures

from .settings import Frozen, Network, Shared

Grid = SpriteGrid | FileGrid
BATCH = 128


def grid_of(
    concepts: tuple[str, ...],
    values: tuple[int, ...],
    pixels: int,
    file: str = "",
    most: int = MOST_KEPT,
) -> Grid:
    if not file:
        return SpriteGrid(concepts, values, pixels)
    path = Path(file).expanduser().resolve()
    files = [path, *path.glob("*.*sv"), *path.glob("*.parquet")]  # a folder's table of labels
    changed = max((each.stat().st_mtime_ns for each in files if each.exists()), default=0)
    return _file_grid(path, changed, concepts, values, pixels, most)


@lru_cache(maxsize=2)  # a pass over the file takes seconds, and every job needs one
def _file_grid(path: Path, changed: int, *arguments: Any) -> FileGrid:
    return FileGrid(path, *arguments)


def host_seed(key: PRNGKeyArray) -> int:
    return int(jax.random.bits(key))


def in_turn(cells: Labels, count: int) -> Labels:
    """So many rows, divided among the combinations as equally as can be."""
    return np.resize(cells, (count, cells.shape[1]))


@partial(jax.jit, static_argnums=0)
def _images(grid: Grid, examples: Any) -> Array:
    return grid.images(examples)


def pictures(grid: Grid, examples: Any) -> UInt8[np.ndarray, "count pixels pixels 3"]:
    return as_pictures(_images(grid, examples))


def sample(grid: Grid, key: PRNGKeyArray, count: int) -> dict[str, Any]:
    """Test images of every combination in turn, shuffled."""
    seed = host_seed(key)
    labels = in_turn(np.random.default_rng(seed).permutation(every_combination(grid.values)), count)
    return {"images": _images(grid, grid.examples(seed, labels, test=True)), "labels": labels}


def new_encoder(s: Network, key: PRNGKeyArray) -> Encoder:
    return ResNet(s.width, key=key) if s.kind == "resnet" else ConvEncoder(s.width, key=key)


def draw_batch(grid: Grid, data: Any, key: PRNGKeyArray, size: int) -> tuple[Array, Array]:
    """Images and labels from a job's `examples` and `labels`."""
    chosen = jax.random.randint(key, (size,), 0, len(data["labels"]))
    return grid.images(take(data["examples"], chosen)), data["labels"][chosen]


def classifier_job(
    s: Shared, grid: Grid, values: tuple[int, ...], data: Callable[[int], Any], **options: Any
) -> Job:
    def init(context: Context) -> Classifier:
        encoder_key, key = jax.random.split(context.key)
        return Classifier(new_encoder(s.model, encoder_key), s.model.width, values, key=key)

    def loss(model: Classifier, context: Context) -> Array:
        images, labels = draw_batch(grid, context.data, context.key, s.train.batch_size)
        return jnp.stack([*map(cross_entropy, model(images), labels.T)]).sum()

    return fit(init, loss, adamw(s.train), steps=s.train.steps, data=data, scan=False, **options)


@partial(jax.jit, static_argnums=0)
def _features(grid: Grid, encoder: Encoder, examples: Any) -> Array:
    return encoder(grid.images(examples))


def features(grid: Grid, encoder: Encoder, examples: Any) -> Float[np.ndarray, "count width"]:
    return np.asarray(map_in_batches(partial(_features, grid, encoder), examples, BATCH), float)


class FrozenImages:
    """About `s.images` images, and `least` of each combination or more.

    Every seed is given the same ones, so that they are embedded once.
    """

    def __init__(
        self,
        s: Frozen,
        concepts: tuple[str, ...],
        values: tuple[int, ...],
        file: str = "",
        least: int = 1,
    ) -> None:
        count = prod(values) * max(round(s.images / prod(values)), least)
        self.name, self.labels = s.name, in_turn(every_combination(values), count)
        self._grid = grid_of(concepts, values, s.pixels, file, most=2 * count)
        self._examples = self._grid.examples(0, self.labels)

    def embed(self, *, untrained: bool = False) -> Float[np.ndarray, "count width"]:
        def inputs(rows: slice) -> np.ndarray:
            return pictures(self._grid, take(self._examples, rows))

        model = Pretrained(self.name, untrained=untrained)
        return embed_cached(model.images, model.identity, inputs, len(self.labels)).astype(float)
