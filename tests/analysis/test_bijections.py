from functools import partial

import jax
import numpy as np
import pytest

from toys.analysis.interventions.invertible_maps import RevNet, Rotation, interchange

KEY = jax.random.key(0)
BASE, *SOURCES = np.random.default_rng(0).normal(size=(3, 5, 8)).astype(np.float32)
both = pytest.mark.parametrize("make", [partial(Rotation, 8), partial(RevNet, 8, 3, 4)])


@both
def test_a_map_moves_its_inputs_and_is_undone_by_its_inverse(make):
    bijection = make(key=KEY)
    assert np.abs(bijection(BASE) - BASE).mean() > 0.1
    np.testing.assert_allclose(bijection.inverse(bijection(BASE)), BASE, atol=1e-5)


@both
def test_a_swap_takes_each_variables_coordinates_from_its_own_source(make):
    bijection, swapped = make(key=KEY), np.array([[1, 0, 1, 0, 1], [0, 1, 1, 0, 0]], bool)
    wanted = np.array(bijection(BASE))
    wanted[swapped[0], :3] = bijection(SOURCES[0])[swapped[0], :3]
    wanted[swapped[1], 3:6] = bijection(SOURCES[1])[swapped[1], 3:6]
    edited = interchange(bijection, BASE, np.array(SOURCES), swapped, 3)
    np.testing.assert_allclose(bijection(edited), wanted, atol=1e-5)
    itself = interchange(bijection, BASE, np.array([BASE, BASE]), swapped, 3)
    np.testing.assert_allclose(itself, BASE, atol=1e-5)


def test_a_rotation_keeps_inner_products():
    turned = Rotation(8, key=KEY)(BASE)
    np.testing.assert_allclose(turned @ turned.T, BASE @ BASE.T, atol=1e-4)
