"""The scoring of `repeat-after-me`, on a copier that is written by hand."""

import jax
import jax.numpy as jnp
import numpy as np

from toys.worlds.recurrent.repeating import Repeating
from toys_experiments.recurrent.repeat_after_me.method import copies


@jax.tree_util.Partial
def copier(tokens):
    """Copies strings of five by position. It never says the end, and says a for each z."""
    said = jnp.roll(tokens, 5, 1)
    return jax.nn.one_hot(jnp.where(said < 25, said, 0), 29)


def test_a_string_is_copied_if_all_its_letters_are_whatever_is_said_elsewhere():
    strings = np.random.default_rng(0).integers(26, size=(200, 5))
    expected = (strings != 25).all(1)
    assert 0 < expected.mean() < 1
    assert np.array_equal(copies(Repeating(), copier, strings), expected)
    assert not copies(Repeating(), copier, np.arange(6)[None]).any()
