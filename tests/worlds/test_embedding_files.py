from pathlib import Path

import numpy as np
import pytest

from toys.errors import InputError
from toys.worlds.vision.embedding_files import read_embeddings

X = np.arange(8, dtype=np.float16).reshape(4, 2)
ANIMALS, SIZES = np.array(["dog", "cat", "élan", "cat"]), np.array([0.5, 0.5, -3.0, -3.0])


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("exploded"),)


def read(concepts=("animal", "size"), save=np.savez, **arrays):
    save("my data.npz", **{"embeddings": X} | arrays)
    return read_embeddings("my data.npz", concepts)


def test_each_way_of_saving_labels_gives_the_same_numbers():
    table = np.column_stack([[7, 3, 9, 3], [1, 1, 0, 0]])
    for found in (
        read(animal=ANIMALS, size=SIZES, notes=np.array([Bomb()])),
        read(animal=ANIMALS[:, None], size=SIZES > 0, embeddings=np.asfortranarray(X, ">f4")),
        read(labels=table[:, ::-1], names=[b"size", b"animal"], save=np.savez_compressed),
        read(("0", "1"), labels=table),
    ):
        assert np.array_equal(found.embeddings, X)
        assert found.labels.T.tolist() == [[1, 0, 2, 0], [1, 1, 0, 0]]
    assert not Path("exploded").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"animal": np.array([Bomb()] * 4)}, "'animal' holds pickled objects"),
        ({"animals": ANIMALS}, "no concept 'animal' for world.concepts. Did you mean 'animals'"),
        ({"animal": ANIMALS[:3]}, r"shape \(3,\), but there are 4"),
        ({"animal": np.zeros(4)}, "2 to 256 values, not 1"),
        ({"animal": [1, 2, np.nan, 1]}, "row 2 of 'animal' has no value"),
        ({"embeddings": np.where(X == 3, np.inf, X)}, "row 1 of 'embeddings' is not finite"),
        ({"embeddings": X[..., None]}, "must be a table of numbers"),
        ({"labels": np.zeros((4, 2)), "names": ["one"]}, "must name the 2 columns"),
    ],
)
def test_bad_arrays_are_named(arrays, message):
    with pytest.raises(InputError, match=f"Cannot read embeddings from my data.npz: .*{message}"):
        read(size=SIZES, **arrays)
    assert not Path("exploded").exists()


def test_a_damaged_file_gives_our_own_error_or_the_same_result():
    whole = read(animal=ANIMALS, size=SIZES, save=np.savez_compressed)
    content, refused = Path("my data.npz").read_bytes(), 0
    for place in range(0, len(content), 3):
        for damaged in (content[:place], content[:place] + b"\xfe" + content[place + 1 :]):
            Path("bad.npz").write_bytes(damaged)
            try:
                found = read_embeddings("bad.npz", ("animal", "size"))
            except InputError:
                refused += 1
            else:
                assert all(map(np.array_equal, found, whole))
    assert refused > len(content) / 3
