"""The counting languages, against strings built in plain Python."""

import jax
import numpy as np
import pytest

from toys.worlds.recurrent.counting import Counting


@pytest.mark.parametrize("letters", [2, 3])
def test_counting_strings_have_equal_blocks_and_are_determined_from_the_first_b(letters):
    language = Counting(letters)
    found = jax.device_get(language.strings(np.arange(1, 5), 4))
    for row, n in enumerate(range(1, 5)):
        text = "".join(letter * n for letter in "abc"[:letters]) + "."
        assert found["tokens"][row, found["scored"][row]].tolist() == [*language.encode(text[:-1])]
        assert (
            "".join(language.decode(found["next"][row, found["determined"][row]])) == text[n + 1 :]
        )
