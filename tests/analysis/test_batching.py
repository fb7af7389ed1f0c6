import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from toys.analysis.batching import map_in_batches, mean_in_batches


@given(st.integers(1, 30), st.integers(1, 40))
def test_the_batch_size_does_not_matter(count, size):
    a, b = np.random.default_rng(count).normal(size=(2, count, 3))
    found = mean_in_batches(lambda batch: (batch[0] * batch[1]).mean(0), (a, b), size)
    np.testing.assert_allclose(found, (a * b).mean(0))


@given(st.integers(1, 30), st.integers(1, 40))
def test_a_map_gives_every_row_once_from_batches_of_one_size(count, size):
    sizes = set()

    def double(batch):
        sizes.add(len(batch["x"]))
        return 2 * batch["x"]

    x = np.arange(2 * count).reshape(count, 2)
    assert np.array_equal(map_in_batches(double, {"x": x}, size), 2 * x)
    assert sizes == {size}
