"""Train image-text models on captioned sprites, or load one, and decompose their captions."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from scipy.spatial.distance import pdist

from toys.analysis.batching import map_in_batches
from toys.analysis.geometry.additive import additivity, explained, fit_additive
from toys.analysis.geometry.spectra import unit
from toys.errors import InputError
from toys.models.architecture import Architecture
from toys.models.pretrained.hugging_face import Pretrained
from toys.models.vision.heads import ImageText
from toys.runs.storage.embedding_cache import embed_cached
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import contrastive
from toys.training.optimizers import adamw
from toys.worlds.vision.captions import Captions
from toys.worlds.vision.combinations import cell_of, cyclic_split, every_combination
from toys.worlds.vision.sprite_grids import SpriteGrid
from toys.worlds.vision.sprites import COLOURS, SHAPES

from .. import encoders
from .spec import CONCEPTS, PRISM, Settings, World

HEAD_WIDTH = 32


# === Captions, and the models that embed them with their images ===
class Embedded(NamedTuple):
    """Unit vectors. The texts are each pair, then each shape alone, then each colour alone."""

    texts: Float[np.ndarray, "captions width"]
    images: Float[np.ndarray, "count width"]
    labels: Int[np.ndarray, "count 2"]


def grid_of(n: int, pixels: int) -> SpriteGrid:
    return SpriteGrid(CONCEPTS, (n, n), pixels)


def every_caption(n: int) -> Int[np.ndarray, "captions 2"]:
    """A shape and a colour, either of which is n if it is not named."""
    alone = np.column_stack([np.arange(n), np.full(n, n)])
    return np.vstack([every_combination((n, n)), alone, alone[:, ::-1]])


def prompts(n: int) -> list[str]:
    """Every caption as text, in the paper's wording."""
    shapes, colours = [*SHAPES[:n], "object"], [*(f"{name} " for name in [*COLOURS][:n]), ""]
    return [
        f"{'an image' if max(shape, colour) < n else 'image'} of a {colours[colour]}{shapes[shape]}"
        for shape, colour in every_caption(n).tolist()
    ]


@partial(jax.jit, static_argnums=0)
def embed_captions(n: int, model: ImageText) -> Float[Array, "captions width"]:
    """Our captions are "a COLOUR SHAPE", "a SHAPE" and "a COLOUR object"."""
    shapes, colours = every_caption(n).T
    tokens = np.column_stack([0 * shapes, 1 + colours, 2 + n + shapes])
    return model.text(jnp.asarray(tokens), jnp.asarray(tokens != 1 + n))


@partial(jax.jit, static_argnums=0)
def embed_images(grid: SpriteGrid, model: ImageText, examples: Any) -> Array:
    return model.image(grid.images(examples))


def seen_pairs(random: np.random.Generator, n: int, held_out: int) -> Bool[np.ndarray, " pairs"]:
    """Every value is in as many, so that no word is commoner than another."""
    labels = np.column_stack([random.permutation(n)[each] for each in every_combination((n, n)).T])
    return cyclic_split(labels, n, n - held_out)


def jobs(s: Settings) -> dict[str, Job]:
    if s.encoder.name:
        if not Pretrained(s.encoder.name).reads_text:
            raise InputError(f"{s.encoder.name} has no text encoder. Name one like CLIP or SigLIP.")
        return {}
    found = {"held-out": contrastive_job(s, Captions(s.world.values), s.world.held_out)}
    for dependence in s.dependences:
        found[f"dependence-{dependence:g}"] = contrastive_job(s, noisy_captions(s, dependence), 0)
    return found


def noisy_captions(s: Settings, dependence: float) -> Captions:
    return Captions(s.text.values, s.text.noise, dependence)


def contrastive_job(s: Settings, captions: Captions, held_out: int) -> Job:
    n, width, single = captions.values, HEAD_WIDTH * s.text.heads, s.text.single_words
    grid, pairs = grid_of(n, s.world.pixels), captions.probabilities
    alone = (single / 2 * pairs.reshape(-1, n, n).sum(axis) for axis in (2, 1))
    probabilities = np.hstack([(1 - single) * pairs, *alone])  # of each caption, by true pair
    text = Architecture(
        vocabulary=3 + 2 * n,
        context=3,
        layers=s.text.layers,
        width=width,
        heads=s.text.heads,
        mlp_width=2 * width,
        causal=False,
        embedding_scale=1.0,
    )

    def data(seed: int) -> dict[str, Any]:
        seen = seen_pairs(np.random.default_rng(seed), n, held_out)
        labels = encoders.in_turn(every_combination((n, n))[seen], s.train.images)
        return {"labels": labels, "examples": grid.examples(seed, labels), "seen": seen}

    def init(context: Context) -> ImageText:
        encoder_key, key = jax.random.split(context.key)
        return ImageText(encoders.new_encoder(s.model, encoder_key), s.model.width, text, key=key)

    def loss(model: ImageText, context: Context) -> Array:
        images, labels = encoders.draw_batch(grid, context.data, context.key, s.train.batch_size)
        logits = model.logits(model.image(images), embed_captions(n, model))
        return contrastive(logits, jnp.asarray(probabilities)[n * labels[:, 0] + labels[:, 1]])

    return fit(init, loss, adamw(s.train), steps=s.train.steps, data=data, scan=False)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    seed, n = encoders.host_seed(key), s.world.values
    random = np.random.default_rng(seed)
    found: dict[str, Any] = {}
    if s.encoder.name:
        seen = seen_pairs(random, n, s.world.held_out)
        readers = frozen(s)
    else:
        run, embed = trained["held-out"], partial(embed_grid, s.world, seed)
        seen = run.data["seen"]
        readers = {"trained": embed(n, run.model), "untrained": embed(n, run.untrained)}
        for d in s.dependences:
            embedded = embed(s.text.values, trained[f"dependence-{d:g}"].model)
            found[f"dependence-{d:g}"] = compare_with_truth(noisy_captions(s, d), embedded)
    texts, images, labels = readers["trained"]
    parts = by_kind(n, texts)
    readers["shuffled"] = Embedded(np.vstack([*map(random.permutation, parts)]), images, labels)
    for reader, embedded in readers.items():
        found[reader] = decompose(n, embedded.texts, seen) | classify(n, embedded, seen)
    grid = grid_of(n, s.world.pixels)
    shown = encoders.pictures(grid, grid.examples(seed, every_combination((n, n)), test=True))
    return found | {"seen": seen, "pictures": shown}


def embed_grid(s: World, seed: int, n: int, model: ImageText) -> Embedded:
    grid = grid_of(n, s.pixels)
    labels = np.tile(every_combination((n, n)), (s.test_images, 1))
    examples = grid.examples(seed, labels, test=True)
    images = map_in_batches(partial(embed_images, grid, model), examples, encoders.BATCH)
    return Embedded(np.asarray(embed_captions(n, model), float), images, labels)


def frozen(s: Settings) -> dict[str, Embedded]:
    """As in the paper, the untrained control is of the text encoder alone."""
    n, found = s.world.values, {}
    images = encoders.FrozenImages(s.encoder, CONCEPTS, (n, n))
    seen = unit(images.embed())
    texts = prompts(n)
    for reader in ("trained", "untrained"):
        model = Pretrained(s.encoder.name, untrained=reader == "untrained")
        read = embed_cached(model.texts, model.identity, texts.__getitem__, len(texts))
        found[reader] = Embedded(unit(read), seen, images.labels)
    return found


def by_kind(n: int, texts: np.ndarray) -> list[np.ndarray]:
    """The pairs, the shapes alone and the colours alone."""
    return np.split(texts, [n * n, n * n + n])


# === Tables 6 and 7: how near a caption is to the sum of its ideal words ===
def decompose(n: int, texts: np.ndarray, seen: Bool[np.ndarray, " pairs"]) -> dict[str, Any]:
    """Distances from each pair's embedding to its ideal words' sum and its real words' mean."""
    labels = every_combination((n, n))
    (pairs, shapes, colours) = by_kind(n, texts)
    sums = {
        "ideal": fit_additive(pairs, labels).predict(labels),
        "fitted": fit_additive(pairs[seen], labels[seen]).predict(labels),
        "real": (shapes[labels[:, 0]] + colours[labels[:, 1]]) / 2,
    }
    away = {name: np.linalg.norm(pairs - each, axis=1) for name, each in sums.items()}
    distances = {"iw": away["ideal"], "rw": away["real"], "avg": pdist(pairs)}
    distances |= {"iw-held-out": away["fitted"][~seen], "rw-held-out": away["real"][~seen]}
    found = {name: each.mean() for name, each in distances.items()}
    found |= {f"{name}-squared": np.square(each).mean() for name, each in distances.items()}
    return found | {
        "nearer": found["rw-held-out"] - found["iw-held-out"],
        "r2": explained(pairs, sums["ideal"]),
        "r2-held-out": explained(pairs[~seen], sums["fitted"][~seen]),
        "prism": prism(n, pairs),
    }


# === Table 1: naming images by ideal words, real words and whole prompts ===
def classify(n: int, embedded: Embedded, seen: Bool[np.ndarray, " pairs"]) -> dict[str, Any]:
    """On images of held-out pairs, with every pair as a candidate. Words are not renormalised."""
    cells = every_combination((n, n))
    (pairs, *words) = by_kind(n, embedded.texts)
    unseen = ~seen[cell_of(embedded.labels, (n, n))]
    images, labels = embedded.images[unseen], embedded.labels[unseen]
    vocabularies = {
        "real": words,
        "ideal": fit_additive(pairs[seen], cells[seen]).factors,
        "averaged": fit_additive(pairs, cells).factors,
    }
    named = {"prompt": cells[(images @ pairs.T).argmax(1)]}
    for name, vocabulary in vocabularies.items():
        named[name] = np.column_stack([(images @ vectors.T).argmax(1) for vectors in vocabulary])
    found = {}
    for name, guesses in named.items():
        right = guesses == labels
        found[f"{name}/pair"] = right.all(1).mean()
        found |= {f"{name}/{concept}": right[:, i].mean() for i, concept in enumerate(CONCEPTS)}
    return found


# === Proposition 7 and Figure 2: independent words give sums, which form a prism ===
def compare_with_truth(captions: Captions, embedded: Embedded) -> dict[str, Any]:
    """The theorem is about what images can see of a text, so the logits are scored as well."""
    n = captions.values
    labels, pairs = every_combination((n, n)), embedded.texts[: n * n]
    logits = pairs @ embedded.images.T
    return {
        "r2": additivity(pairs, labels),
        "logit-r2": additivity(logits, labels),
        "exact-r2": additivity(np.log(captions.probabilities).T, labels),
        "information": captions.information,
        "accuracy": np.mean(logits.argmax(0) == cell_of(embedded.labels, (n, n))),
        "prism": prism(n, pairs),
    }


def prism(n: int, pairs: np.ndarray) -> Float[np.ndarray, "3 2 3"]:
    """The first three principal components of three shapes in two colours, at unit spread."""
    corners = pairs.reshape(n, n, -1)[: PRISM[0], : PRISM[1]].reshape(np.prod(PRISM), -1)
    basis, sizes, _ = np.linalg.svd(corners - corners.mean(0), full_matrices=False)
    points = (basis * np.sign(basis[0] + 1e-12) * sizes / np.linalg.norm(sizes))[:, :3]
    return np.asarray(points.reshape(*PRISM, 3))


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return encoders.sample(grid_of(s.world.values, s.world.pixels), key, count)
