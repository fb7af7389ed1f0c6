"""What a dry run prices. Its accuracy is a matter for `benchmarks.quick_runs`."""

import json

import pytest

import toys
from toys.runs.execution.estimate import START_SECONDS
from toys.runs.loading.catalog import built_in
from toys.runs.loading.packages import package_folder

COSTS = json.loads((package_folder("toys_figures") / "costs.json").read_bytes())


def test_every_paper_has_a_measured_cost():
    assert COSTS.keys() == built_in().keys()


def test_a_run_that_trains_nothing_is_priced_by_its_measuring():
    few, many = (toys.estimate("symmetry-geometry", seeds=n, workers=2) for n in (2, 12))
    assert (few.jobs, few.measuring_known) == (0, True)
    each = COSTS["symmetry-geometry"]["measuring"]
    assert few.seconds > START_SECONDS + each
    assert many.seconds - few.seconds == pytest.approx(5 * each)


def test_a_users_file_is_not_priced_as_the_paper_that_it_is_named_after(line):
    assert not toys.estimate(line.rename("superposition.py")).measuring_known


def test_an_accelerator_takes_small_seeds_for_nothing(line):
    pytest.importorskip("submitit")

    def price_of_steps(device, seeds):
        options = {"seeds": seeds, "device": device, "cluster": "local", "workers": 1}
        short, long = (toys.estimate(line, {"train.steps": n}, **options) for n in (10**4, 10**6))
        return long.seconds - short.seconds

    assert price_of_steps("cpu", 8) == pytest.approx(8 * price_of_steps("cpu", 1), rel=0.01)
    assert price_of_steps("gpu", 8) == pytest.approx(price_of_steps("gpu", 1), rel=0.01)
