"""The linear regions of `almost-linear`, on states whose signs are known."""

import numpy as np

from toys_experiments.recurrent.almost_linear.method import regions


def test_regions_are_the_visited_signs_of_the_last_units_in_order_of_place():
    kinds = np.array([[5, 9, 1, -1], [-5, -9, -1, 1], [0, 9, 1, 1], [7, 9, -1, -1]])
    states = kinds[[0] * 100 + [1] * 100 + [2] * 100 + [3]]
    assert regions(states, 2)[::100].tolist() == [2, 0, 1, 3]
    assert not regions(states, 0).any()
