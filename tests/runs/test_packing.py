"""The script that turns a run into a model for `toys.pretrained`."""

from pathlib import Path

import numpy as np
import pytest

import toys
from scripts import pack
from toys.runs.pretrained import Pretrained

pytestmark = pytest.mark.long


def smoke(out, changes=None):
    quietly = {"workers": 0, "progress": False}
    return toys.run("refex", changes, preset="smoke", out=out, **quietly)


def test_a_packed_model_has_the_runs_weights_and_only_the_named_jobs_are_rounded():
    run, folder = smoke("run"), Path("packed")
    pack.pack([run], folder, half=["unfactored"])
    packed = Pretrained(folder)
    tokens = packed.sample(8)["tokens"]
    assert np.array_equal(packed.trained("absent").model(tokens), run.model("absent")(tokens))
    rounded, exact = packed.trained("unfactored").model, run.model("unfactored")
    assert 0 < abs(rounded(tokens) - exact(tokens)).max() < 0.01
    again = pack.measured_again(folder).scores
    assert again["absent/matching"] == run.metrics["absent/matching"][0]


def test_runs_of_different_networks_are_not_packed_together():
    runs = [smoke("run"), smoke("other", {"train.learning_rate": 0.5})]
    with pytest.raises(toys.InputError, match="do not share their network"):
        pack.pack(runs, Path("packed"))
    assert not Path("packed").exists()
