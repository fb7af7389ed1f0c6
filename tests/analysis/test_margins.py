import numpy as np
import pytest

from toys.analysis.geometry.max_margin import box_edges, max_margin, stability, valid_subsets
from toys.worlds.vision.combinations import every_combination


def test_the_margin_is_halfway_between_the_nearest_points_of_two_hulls():
    points = np.array([[0.0, -1], [0, 1], [4, 0], [9, 9]])
    weight, bias = max_margin(points, np.array([0, 0, 1, 1]))
    assert [*weight, bias] == pytest.approx([0.5, 0, -1], abs=1e-5)


@pytest.mark.parametrize("concepts", [2, 3, 5])
def test_only_a_right_angled_box_is_stable(concepts):
    random, labels = np.random.default_rng(concepts), every_combination((2,) * concepts)
    subsets = valid_subsets(random, concepts, 12)
    assert {len(set(each)) for each in subsets} == {2 ** (concepts - 1) + 1, concepts + 1}
    square, sheared = (box_edges(random, concepts, cosine) for cosine in (0, 0.6))
    units = sheared / np.linalg.norm(sheared, axis=1, keepdims=True)
    assert units[0] @ units[-1] == pytest.approx(0.6)
    assert stability(7 + labels @ square, subsets) == pytest.approx([0, 0, 1], abs=1e-3)
    assert stability(labels @ sheared, subsets).variation > 0.05
