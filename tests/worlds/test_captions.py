import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from toys.worlds.vision.captions import Captions


@pytest.mark.parametrize("dependence", [0.0, 0.6, 1.0])
def test_probabilities_and_information_are_those_of_a_simulation(dependence):
    captions = Captions(3, noise=0.4, dependence=dependence)
    random = np.random.default_rng(0)
    first, second, together = random.random((3, 200_000, 1))
    replaced = np.where(together < dependence, first, np.hstack([first, second])) < 0.4
    words = np.where(replaced, random.integers(3, size=replaced.shape), [2, 1])
    frequencies = np.bincount(words @ [3, 1]) / len(words)
    np.testing.assert_allclose(frequencies, captions.probabilities[7], atol=0.003)
    np.testing.assert_allclose((words == [2, 1]).mean(0), 0.6 + 0.4 / 3, atol=0.003)
    assert captions.information == pytest.approx(mutual_info_score(*words.T) / np.log(2), abs=0.003)
