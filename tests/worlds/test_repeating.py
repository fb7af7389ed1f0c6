"""The copy task, against strings built in plain Python."""

import re

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from toys.worlds.recurrent.repeating import Repeating, ngram_copies, with_duplicate

seeds = st.integers(0, 1000)


def test_packed_rows_are_whole_copies_of_every_length():
    task, lengths = Repeating(4), set()
    rows = jax.device_get(task.packed(jax.random.key(0), 30, range(1, 6), 40))
    assert np.array_equal(rows["tokens"][:, 1:], rows["next"][:, :-1])
    for following, answer in zip(rows["next"], rows["answer"], strict=True):
        text = "$" + "".join(task.decode(following))
        *whole, cut = text.split(".")
        lengths |= {len(re.fullmatch(r"\$([a-d]+)\|\1", each)[1]) for each in whole}
        assert cut.partition("|")[0][1:].startswith(cut.partition("|")[2])
        assert "".join(task.decode(following[answer])) == "".join(re.findall(r"\|([^$]*)", text))
    assert lengths == {1, 2, 3, 4, 5}


def test_an_example_scores_only_its_copy():
    task = Repeating(26)
    row = jax.device_get(task.examples(task.encode("cab")[None]))
    assert "".join(task.decode(row["tokens"][0])) == "$cab|cab"
    assert "".join(task.decode(row["next"][row["copied"]])) == "cab"


def test_an_ngram_copier_fails_only_where_its_key_is_ambiguous():
    strings = np.stack([Repeating(26).encode(each) for each in ("abcabd", "abcabc", "abcbde")])
    found = [ngram_copies(strings, size).tolist() for size in (1, 2, 3)]
    assert found == [[False, True, False], [False, True, True], [True, True, True]]


@given(seeds, st.integers(1, 4))
def test_a_planted_run_defeats_a_copier_of_its_length_and_no_longer_one(seed, size):
    planted = with_duplicate(np.random.default_rng(seed), np.tile(np.arange(12), (5, 1)), size)
    assert not ngram_copies(planted, size).any()
    assert ngram_copies(planted, size + 1).all()
