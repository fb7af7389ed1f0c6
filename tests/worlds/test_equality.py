import jax
import numpy as np
import pytest

from toys.worlds.features.equality import ALGORITHMS, interchanges, problems


def variables(row):
    a, b, c, d = (list(part) for part in row.reshape(4, -1))
    return a, b, a == b, c == d


def test_labels_are_balanced_and_follow_the_definition():
    inputs, labels = map(np.asarray, problems(jax.random.key(0), 4000))
    relations = np.array([variables(row)[2:] for row in inputs])
    assert (labels == (relations[:, 0] == relations[:, 1])).all()
    assert [*relations.mean(0), labels.mean()] == pytest.approx([0.5] * 3, abs=0.03)
    assert -0.5 <= inputs.min() < -0.49 < 0.49 < inputs.max() <= 0.5


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_targets_are_the_algorithms_own_and_no_shortcut_predicts_them(algorithm):
    cases = jax.device_get(interchanges(jax.random.key(0), 4000, ALGORITHMS.index(algorithm)))
    wanted, unedited = [], []
    for base, first, second, *swapped in zip(
        cases.base, *cases.sources, *cases.swapped, strict=True
    ):
        _, b, left, right = variables(base)
        unedited.append(left == right)
        if swapped[0]:
            left = variables(first)[0] == b if algorithm == "identity" else variables(first)[2]
        wanted.append(left == (variables(second)[3] if swapped[1] else right))
    assert (cases.target == wanted).all()
    assert np.mean(cases.target == unedited) == pytest.approx(0.5, abs=0.03)
    shares = np.bincount(cases.swapped[0] + 2 * cases.swapped[1], minlength=4) / 4000
    assert shares == pytest.approx(
        [0, *([1 / 3] * 3 if algorithm == "both" else [1, 0, 0])], abs=0.03
    )
