from pathlib import Path

import h5py
import jax
import numpy as np
import pytest

import toys
from toys.runs.loading.catalog import built_in
from toys.worlds.vision.combinations import every_combination
from toys.worlds.vision.sprites import COLOURS, SHAPES, Sprite
from toys_experiments.vision.ideal_words import method as ideal_words
from toys_experiments.vision.linear_orthogonal.free_vectors import free_vector_job
from toys_experiments.vision.linear_orthogonal.spec import FreeVectors
from toys_experiments.vision.object_centric.method import inconsistency
from toys_experiments.vision.settings import FACTORS, NAMED_VALUES

KEY = jax.random.key(0)


def small(name, changes, seeds=3):
    """The smoke settings, with verdicts."""
    smoke = built_in()[name].presets["smoke"].changes
    if "attention.variants" not in changes:
        smoke = {key: value for key, value in smoke.items() if not key.startswith("attention.")}
    changes = {**smoke, **changes}
    return toys.run(name, changes, seeds=seeds, workers=0 if seeds == 1 else 1, progress=False)


def holding(results):
    return {claim.id for claim in results.claims if claim.verdict == "holds"}


def planted_file(noise):
    random, labels = np.random.default_rng(0), np.tile(every_combination((8, 8)), (14, 1))
    animals, places = random.normal(size=(2, 8, 96))
    x = animals[labels[:, 0]] + places[labels[:, 1]]
    x += noise * random.normal(size=x.shape)
    np.savez(
        "mine.npz", embeddings=x, **{"=animal": labels[:, 0].astype(str), "$place$": labels[:, 1]}
    )
    return {"world.embedding_file": "mine.npz", "world.concepts": ["=animal", "$place$"]}


def test_planted_embeddings_pass_the_claims_that_they_should():
    def run(name, **plant):
        more = {"world.seen": 0.6} if name == "linear-orthogonal" else {}
        return toys.run(name, planted_file(**plant) | more, seeds=4, workers=0, progress=False)

    geometry = {"linear-and-orthogonal", "transfers", "linear", "orthogonal"}
    assert holding(run("linear-orthogonal", noise=0.2)) == geometry
    assert not holding(run("linear-orthogonal", noise=99))
    results = run("data-diversity", noise=0.2)
    assert holding(results) >= {"diversity", "decodable", "r2", "cosine", "recovery"}
    assert results["n8-k7-0/r2"] == pytest.approx(2 * 7 / 8 / (2 * 7 / 8 + 0.04), abs=0.01)
    assert "'=animal" in (results.folder / "figures/diversity.csv").read_text()


def test_the_settings_know_the_sprites_factors():
    assert Sprite._fields == FACTORS
    assert len(SHAPES) == len(COLOURS) == NAMED_VALUES


@pytest.mark.long
def test_a_network_is_trained_on_a_file_of_images():
    classes = every_combination((3, 3, 6, 2, 2, 2))
    images = np.zeros((len(classes), 8, 8, 3), np.uint8)
    images[..., :2] = 120 * classes[:, None, None, :2]
    with h5py.File("shapes.h5", "w") as file:
        file["images"], file["labels"] = images, classes / 10
    changes = {"world.image_file": "shapes.h5", "world.concepts": "floor,wall", "model.width": 32}
    results = small(
        "data-diversity", changes | {"train.steps": 300, "train.batch_size": 16}, seeds=1
    )
    assert results["n3-k2-32/seen"] == 1
    assert np.array_equal(results["pictures"][0, :, 0, 0, :2], 120 * every_combination((3, 3)))


@pytest.mark.long
@pytest.mark.parametrize("name", ["data-diversity", "linear-orthogonal", "ideal-words"])
def test_a_local_encoder_is_embedded_once_and_then_cached(name, tiny_clip, monkeypatch):
    changes = {"encoder.name": tiny_clip, "encoder.pixels": 16, "encoder.images": 64}
    first = toys.run(name, changes, preset="smoke", workers=0, progress=False)
    monkeypatch.delattr("toys.models.pretrained.hugging_face.Pretrained._pooled")
    again = toys.run(name, changes, preset="smoke", workers=0, progress=False, out="again")
    assert again.metrics == first.metrics
    assert not (first.folder / "checkpoints").exists()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("data-diversity", {"world.concepts": "shape,hue"}, "'hue' is not among the factors"),
        ("data-diversity", {"world.values": 13}, "12 values of shape, not 13"),
        ("data-diversity", {"train.images": 20}, "20 images cannot show"),
        (
            "data-diversity",
            {"world.image_file": "absent.h5"},
            "Cannot read images from .*absent.h5",
        ),
        (
            "data-diversity",
            {"encoder.name": "x", "train.steps": 1},
            "no effect beside encoder.name",
        ),
        ("data-diversity", {"encoder.pixels": 32}, "while encoder.name is empty"),
        (
            "data-diversity",
            {"world.embedding_file": "few.npz", "world.concepts": "0, 1"},
            "each pair needs 14 embeddings, and one in few.npz has 1",
        ),
        ("linear-orthogonal", {"world.values": "3,3"}, "a number for each"),
        ("linear-orthogonal", {"world.embedding_file": "mine.npz"}, "no concept 'shape'"),
        ("linear-orthogonal", {"world.seen": 0.9999}, "holds none out"),
        ("ideal-words", {"world.held_out": 7}, "must leave two pairs"),
        ("ideal-words", {"encoder.name": "images-only"}, "has no text encoder"),
        ("object-centric", {"world.pixels": 40}, "a power of two"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(name, changes, message):
    planted_file(0)
    np.savez("few.npz", embeddings=np.eye(64), labels=every_combination((8, 8)))
    Path("images-only").mkdir()
    for file in ("config.json", "model.safetensors"):
        Path("images-only", file).write_text("{}")
    with pytest.raises(toys.InputError, match=message):
        toys.run(name, changes, progress=False)
    assert not Path("runs").exists()


def test_the_papers_construction_reads_k_concepts_in_k_dimensions_and_no_fewer():
    job = free_vector_job(FreeVectors(dimensions=2, steps=0), "softmax", concepts=2, values=4)
    value, zero = np.arange(4.0), np.zeros(4)
    fitted = {
        "vectors": every_combination((4, 4)).T.astype(float),
        "weights": np.block([[value, zero], [zero, value]]).T,
        "biases": np.tile(-(value**2) / 2, 2)[:, None],
    }
    assert job.model({"model": {k: np.stack([v, v]) for k, v in fitted.items()}}).tolist() == [
        0.25,
        1,
    ]


def test_planted_words_are_scored_as_ideal_and_prompts_are_the_papers():
    n, labels = 3, every_combination((3, 3))
    words = np.eye(6)
    pairs = (words[labels[:, 0]] + words[3 + labels[:, 1]]) / np.sqrt(2)
    texts, seen = np.vstack([pairs, words]), labels[:, 0] != labels[:, 1]
    scores = ideal_words.decompose(n, texts, seen)
    assert [scores[k] for k in ("iw-held-out", "rw", "avg-squared")] == pytest.approx(
        [0, 1 - 0.5**0.5, 1.5], abs=1e-9
    )
    texts[9:] = words[[1, 2, 0, 3, 4, 5]]  # the shapes' own words mislead
    named = ideal_words.classify(n, ideal_words.Embedded(texts, pairs, labels), seen)
    assert (named["real/shape"], named["real/colour"]) == (0, 1)
    assert named["ideal/pair"] == named["prompt/pair"] == 1
    assert [ideal_words.prompts(n)[i] for i in (1, 10, 12)] == [
        "an image of a green triangle",
        "image of a square",
        "image of a red object",
    ]


def test_consistency_is_zero_for_an_inverse_in_any_order_and_trains_only_the_encoder():
    class Pixels:
        """Each slot paints one pixel, and the encoder reads them in the other order."""

        def __init__(self, blur, gain):
            self.blur, self.gain = blur, gain

        def decode(self, slots):
            return self.gain * slots[:, :, None] * np.eye(2)[..., None]

        def encode(self, images, key):
            return images[:, ::-1] + self.blur * images

    slots = jax.random.uniform(KEY, (16, 2, 3))
    assert float(inconsistency(Pixels(0.0, 1.0), slots, KEY)) == pytest.approx(0, abs=1e-9)
    by_encoder, by_decoder = jax.grad(lambda p: inconsistency(Pixels(*p), slots, KEY))((0.3, 1.5))
    assert by_encoder > 0 == by_decoder


@pytest.mark.slow
def test_every_variant_of_slot_attention_trains_and_is_compared():
    variants = "standard,additive,consistent,deterministic"
    results = small("object-centric", {"attention.variants": variants, "attention.steps": 60}, 1)
    for variant in variants.split(","):
        assert results[f"attention-{variant}/familiar/whole"] > -0.2
    assert sum(claim.id.startswith("attention") for claim in results.claims) == 4


@pytest.mark.slow
def test_slot_attention_has_a_rate_of_its_own():
    changes = {"attention.variants": "standard", "attention.learning_rate": 1e-12}
    results = small("object-centric", changes | {"model.non_additive": False}, 1)

    def moved(job):
        run = results.trained(job)
        pairs = zip(jax.tree.leaves(run.model), jax.tree.leaves(run.untrained), strict=True)
        return max(np.abs(after - before).max() for after, before in pairs)

    assert moved("softmax-masks") < 1e-9
    assert moved("autoencoder") > 1e-4
