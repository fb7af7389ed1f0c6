import pickle
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest

from toys.errors import InputError
from toys.files import archives
from toys.worlds.vision.combinations import every_combination
from toys.worlds.vision.image_files import FileGrid


def dsprites(sizes=(1, 3, 6, 16, 2, 4), pixels=16):
    """Each image spells its own classes, as the lengths of its first six rows."""
    classes = every_combination(sizes)
    images = np.zeros((len(classes), pixels, pixels), np.uint8)
    images[:, :6] = np.arange(pixels) < classes[..., None]
    trap = np.array(type("Trap", (), {"__reduce__": lambda _: (pickle.loads, (b"?",))})())
    np.savez_compressed(
        "d.npz", metadata=trap, imgs=images, latents_classes=classes, latents_values=classes / 2
    )
    return "d.npz"


def spelled(pictures):
    return pictures[:, :6, :, 0].sum(2, dtype=int) // 255


def test_dsprites_images_match_their_labels_and_none_is_used_twice(monkeypatch):
    monkeypatch.setattr(archives, "_BLOCK_BYTES", 7 * 16 * 16)
    grid = FileGrid(dsprites(), ("orientation", "size"), (4, 2), 16)
    labels = np.tile(every_combination((4, 2)), (3, 1))
    train, test = (spelled(grid.examples(5, labels, test=each)) for each in (False, True))
    for classes in (train, test):
        assert np.array_equal(classes[:, [3, 2]], labels * [1, 5])
    assert len(np.unique(np.vstack([train, test]), axis=0)) == 2 * len(labels)
    assert float(grid.images(grid.examples(0, labels)).max()) == pytest.approx(1)
    with pytest.raises(InputError, match=r"6 test images of one combination .* has 3"):
        grid.examples(0, np.vstack([labels, labels]), test=True)


def test_a_large_file_is_never_held_whole():
    path = dsprites((1, 3, 6, 40, 8, 8), pixels=64)  # 189 MB
    tracemalloc.start()
    pictures = FileGrid(path, ("shape", "size"), (3, 3), 8, most=900).examples(
        0, every_combination((3, 3))
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pictures.shape == (9, 8, 8, 3)
    assert peak < 80e6


@pytest.mark.parametrize("storage", [{}, {"chunks": (50, 2, 2, 1), "compression": "gzip"}])
def test_3d_shapes_classes_come_from_its_values(storage):
    classes = every_combination((2, 2, 5, 3, 4, 2))
    images = np.zeros((len(classes), 4, 4, 3), np.uint8) + np.uint8(classes[:, None, None, 2:5])
    with h5py.File("3d shapes.h5", "w") as file:
        file.create_dataset("images", data=images, **storage)
        file["labels"] = 0.75 + classes / 10
    labels = every_combination((3, 4))
    grid = FileGrid("3d shapes.h5", ("colour", "shape"), (3, 4), 8)
    enlarged = 255 * np.asarray(grid.images(grid.examples(0, labels)))
    np.testing.assert_allclose(enlarged[:, 7, 7, [0, 2]], labels * [2, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("path", "concepts", "message"),
    [
        ("d.npz", ("shape", "hue"), "no concept 'hue' for world.concepts"),
        ("d.npz", ("colour", "size"), "asks for 5 of colour, and it has 1"),
        ("d.npz", ("orientation", "size"), "asks for 5 of orientation, and it has 4"),
        ("cut.npz", ("size", "x"), "damaged"),
        ("other.npz", ("size", "x"), "no array 'imgs', only embeddings"),
        ("absent.h5", ("size", "x"), "No such file"),
    ],
)
def test_bad_files_and_concepts_are_named(path, concepts, message):
    Path("cut.npz").write_bytes(Path(dsprites()).read_bytes()[:-99])
    np.savez("other.npz", embeddings=np.ones(2))
    with pytest.raises(InputError, match=f"Cannot read images from {path}: .*{message}"):
        FileGrid(path, concepts, (2, 2) if "hue" in concepts else (5, 2), 8)
