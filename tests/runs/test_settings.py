import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toys import InputError
from toys.runs.loading.catalog import find
from toys.runs.loading.request import make_request
from toys.runs.settings import Train, as_text, flatten, override

ONION = find("onion")


@pytest.mark.parametrize(
    ("key", "given_as", "expected"),
    [
        ("train.steps", "1e4", 10_000),
        ("train.steps", "10_000", 10_000),
        ("train.steps", np.int64(5), 5),
        ("train.learning_rate", "1", 1.0),
        ("train.learning_rate", "1e-3", 0.001),
        ("train.weight_decay", "1e30", 1e30),
        ("train.clip_norm", "None", None),
        ("compare.no_feedback", "True", True),
        ("compare.widths", "128, 512", [128, 512]),
        ("compare.widths", "[128]", [128]),
        ("compare.widths", 128, [128]),
        ("compare.widths", "", []),
        ("compare.edits", "onion,bigram", ["onion", "bigram"]),
    ],
)
def test_values_are_read_as_people_type_them(key, given_as, expected):
    value = flatten(ONION.settings("quick", {key: given_as}))[key]
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.widht": 3}, "Did you mean 'model.width'"),
        ({"width": 3}, "Did you mean 'model.width'"),
        ({"model": 3}, "model.width, model.cell"),
        ({"model.width": "wide"}, "model.width cannot be 'wide'.*integer"),
        ({"model.width": "2.5"}, "integer"),
        ({"model.width": "true"}, "integer"),
        ({"model.width": 0}, "greater than or equal to 1"),
        ({"model.cell": "lstn"}, "Did you mean 'lstm'"),
        ({"train.learning_rate": "nan"}, "finite"),
        ({"train.learning_rate": "0,001"}, "train.learning_rate cannot be '0,001'"),
        ({"compare.widths": "8,8"}, "repeat"),
        ({"task.min_length": 10}, "task.min_length is above task.max_length"),
        ({"compare.widths": "", "compare.edits": "onion"}, "compare.edits has no effect"),
    ],
)
def test_bad_settings_are_explained(changes, message):
    with pytest.raises(InputError, match=message):
        ONION.settings("quick", changes)


@given(st.integers(0, 10**9), st.floats(1e-12, 1e12), st.none() | st.floats(1e-3, 1e3))
def test_settings_survive_json_and_the_command_line(steps, rate, clip):
    train = Train(steps=steps, learning_rate=rate, clip_norm=clip)
    stored = json.loads(json.dumps(flatten(train)))
    assert override(Train(), stored) == train
    assert override(Train(), {key: as_text(value) for key, value in stored.items()}) == train


def test_the_scale_and_the_differences_are_computed():
    assert make_request("onion", preset="paper").scale == "paper"
    assert make_request("onion", {"model.width": 64}).scale == "reduced"
    changed = make_request("onion", {"model.width": 48}, "paper")
    assert (changed.scale, changed.differences) == ("modified", {"model.width": (48, 64)})


@pytest.mark.parametrize(
    ("name", "key", "typed", "message"),
    [
        ("data-diversity", "sweep.volumes", "15.000,30.000", "Write thousands as"),
        ("origins-linear", "model.width", "1.000", "Write thousands as"),
        ("nonlinear-dilemma", "maps.sizes", "1,024", "not a comma"),
        ("superposition", "world.densities", "[0,01]", "not a comma"),
    ],
)
def test_numbers_that_could_be_read_two_ways_are_refused(name, key, typed, message):
    with pytest.raises(InputError, match=message):
        find(name).settings("quick", {key: typed})


def test_a_setting_that_takes_fractions_reads_its_point_as_a_point():
    assert ONION.settings("quick", {"train.clip_norm": "2.000"}).train.clip_norm == 2
