from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from toys.runs.storage.embedding_cache import embed_cached

X = np.arange(200.0).reshape(100, 2)


class Doubler:
    def __init__(self):
        self.rows = []

    def embed(self, x=X, identity="v1"):
        return embed_cached(self.encode, identity, x.__getitem__, len(x))

    def encode(self, batch):
        self.rows += list(batch)
        return 2 * batch


def test_only_new_changed_or_damaged_batches_are_embedded():
    model = Doubler()
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(found, 2 * X) for found in pool.map(model.embed, [X] * 3))
    assert len(model.rows) == 100
    model.embed(np.where(X == 199, 0, X))
    assert len(model.rows) == 104
    entry = max(Path("cache/embeddings").glob("*.npz"), key=lambda path: path.stat().st_size)
    content = bytearray(entry.read_bytes())
    content[300] ^= 1
    entry.write_bytes(content)
    assert np.array_equal(model.embed(), 2 * X)
    assert len(model.rows) == 136
    model.embed(identity="v2")
    assert len(model.rows) == 236


@pytest.mark.empty_cache
def test_a_cache_that_cannot_be_written_only_warns():
    Path("cache").touch()
    with pytest.warns(UserWarning, match="not being cached"):
        assert np.array_equal(Doubler().embed(), 2 * X)
