import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from toys.worlds.features.addition import split_table


@given(st.integers(5, 30), st.floats(0.1, 0.95), st.floats(0, 1))
def test_the_parts_cover_the_table_once_and_only_training_labels_are_wrong(p, fraction, corrupted):
    train, test = split_table(np.random.default_rng(p), p, fraction, corrupted)
    assert sorted(map(tuple, [*train.pairs, *test.pairs])) == list(np.ndindex(p, p))
    assert (test.labels == test.pairs.sum(1) % p).all()
    assert np.mean(train.labels != train.pairs.sum(1) % p) <= corrupted


def test_a_redrawn_label_is_sometimes_right():
    train, _ = split_table(np.random.default_rng(0), 97, 0.5, 0.35)
    assert len(train.pairs) == 4704
    assert 0.65 < np.mean(train.labels == train.pairs.sum(1) % 97) < 0.658
