import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toys.worlds.recurrent.copying import Sequences, corpus


def rows(part):
    return [tuple(row[:length]) for row, length in zip(part.tokens, part.lengths, strict=True)]


@given(st.integers(0, 1000), st.integers(5, 40), st.integers(1, 3), st.sampled_from([3, 5, 20]))
def test_sets_are_distinct_and_disjoint(seed, symbols, shortest, longest):
    made = corpus(
        seed, symbols=symbols, lengths=range(shortest, longest + 1), train_size=500, test_size=100
    )
    train, held_out = rows(made.train), set(rows(made.test)) | set(rows(made.test_longest))
    assert 0 < len(train) == len(set(train)) <= 500
    assert held_out
    assert not held_out & set(train)
    assert made.train.tokens.max() < symbols
    for length in range(shortest, longest + 1):
        assert sum(len(row) == length for row in held_out) <= 0.2 * symbols**length


def test_lengths_are_those_of_drawing_until_enough_are_distinct():
    made = corpus(0, symbols=6, lengths=range(2, 8), train_size=20_000, test_size=100)
    generator, seen = np.random.default_rng(0), set()
    while len(seen) < 20_000:
        seen.add(tuple(generator.integers(6, size=generator.integers(2, 8))))
    simulated = np.bincount([len(row) for row in seen]) / 20_000
    assert len(made.train.lengths) == 20_000
    assert np.bincount(made.train.lengths) / 20_000 == pytest.approx(simulated, abs=0.01)


def test_batches_come_from_the_training_set():
    train = corpus(0, symbols=5, lengths=range(2, 6), train_size=300, test_size=100).train
    mixed = jax.device_get(train.sample(jax.random.key(0), 5000))
    longest = jax.device_get(train.sample(jax.random.key(0), 5000, longest_only=True))
    assert set(rows(mixed)) == set(rows(train))
    assert set(rows(longest)) == {row for row in rows(train) if len(row) == 5}


def test_reversal_stops_at_each_length():
    batch = Sequences(jnp.array([[1, 2, 3, 4], [5, 6, 0, 0]]), jnp.array([4, 2]))
    assert batch.targets("reversed").tolist() == [[4, 3, 2, 1], [6, 5, 0, 0]]
