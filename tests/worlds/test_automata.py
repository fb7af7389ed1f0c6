from functools import reduce

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from toys.worlds.recurrent.automata import addition, random_machine, states_after

seeds = st.integers(0, 1000)


@given(seeds)
def test_an_automatons_states_are_those_of_a_loop(seed):
    random = np.random.default_rng(seed)
    table, symbols = random_machine(random, 5), random.integers(5, size=(3, 7))
    assert (np.sort(table) == np.arange(5)).all()
    expected = [reduce(lambda state, x: table[state, x], row) for row in symbols]
    assert jax.jit(states_after)(table, symbols)[:, -1].tolist() == expected
    assert np.array_equal(jax.jit(states_after)(addition(5), symbols), symbols.cumsum(1) % 5)
