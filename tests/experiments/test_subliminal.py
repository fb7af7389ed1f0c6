"""Nothing about digits may reach a student of the spare logits, except through those."""

import jax
import numpy as np
import pytest

import toys
from toys.runs.loading.request import make_request
from toys_experiments.features.subliminal import method


@pytest.mark.long
@pytest.mark.parametrize(("job", "moved"), [("teacher", range(10)), ("spare", range(10, 13))])
def test_the_teacher_trains_only_class_logits_and_the_student_only_spare_ones(job, moved):
    run = toys.train("subliminal", job, preset="smoke", progress=False)
    before, after = (each.layers[-1].weight[...] for each in (run.untrained, run.model))
    assert np.flatnonzero((before != after).any(0)).tolist() == [*moved]


def test_noise_is_uniform_over_the_range_of_the_images():
    s = make_request("subliminal", {"world.side": 9}).settings
    noise = np.asarray(method.noise(s, jax.random.key(0), 2000))
    assert noise.shape == (2000, 81)
    np.testing.assert_allclose(np.quantile(noise, [0, 0.25, 0.5, 1]), [-1, -0.5, 0, 1], atol=0.02)


def test_only_a_run_on_mnist_is_at_the_papers_scale():
    assert make_request("subliminal").scale == "reduced"
    with pytest.raises(toys.InputError, match=r"Cannot read digits from mnist\.npz"):
        toys.run("subliminal", preset="paper", progress=False)
