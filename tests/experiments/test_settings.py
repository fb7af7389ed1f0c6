"""Every experiment's settings: their limits, their extremes, and that each has an effect."""

import sys
from contextlib import suppress
from functools import cache
from typing import get_args

import numpy as np
import pytest

import toys
from toys.runs.loading.catalog import built_in
from toys.runs.loading.request import make_request
from toys.runs.runner import plan_for
from toys.runs.settings import fields, flatten

every_experiment = pytest.mark.parametrize("name", built_in())
OF_A_FILE = ("encoder.", "language.", "model.padding", "model.start_token")
SEEDS_OF_A_WORLD = {"world.system", "world.grammar"}
# In the smallest world, every sweep is capped to the same cells.
ROOMIER = {"data-diversity": {"world.values": 4, "sweep.values": (2,)}}
# Edits count only on mazes that a network solves, and a small one solves none. See test_maze.py.
NEEDS_A_WORKING_NETWORK = {"maze-world-model": ["analysis.cases"]}


@every_experiment
def test_every_count_has_a_limit(name):
    for key, declared, _ in fields(built_in()[name].defaults):
        if "int" in str(declared.annotation) and key not in SEEDS_OF_A_WORLD:
            with pytest.raises(toys.InputError):
                make_request(name, {key: 10**13}, "paper")


@every_experiment
def test_values_that_would_get_one_name_are_refused(name):
    for key, value in flatten(built_in()[name].defaults).items():
        fractions = [x for x in value if isinstance(x, float)] if isinstance(value, list) else []
        if len(fractions) > 1:
            with pytest.raises(toys.InputError, match="first six digits"):
                make_request(name, {key: [*value, max(fractions) * (1 - 1e-8)]}, "paper")


def smoke(name, changes):
    """In this process, which keeps what it has compiled."""
    return toys.run(name, changes, preset="smoke", seeds=1, workers=0, progress=False)


def outputs(results):
    with np.load(results.folder / "arrays.npz") as arrays:
        return {**arrays, **{name: results[name] for name in results.metrics}}


@pytest.mark.slow
@every_experiment
def test_extremes_run_or_are_refused_by_name(name):
    accepted = {}
    for key in flatten(built_in()[name].defaults):
        if key.endswith(("steps", "batch_size", "width")):
            try:
                make_request(name, accepted | {key: 1}, "smoke")
                accepted[key] = 1
            except toys.InputError as refusal:
                assert key.rpartition(".")[2].partition("_")[0] in str(refusal)  # noqa: PT017
    results = smoke(name, accepted)
    assert list(results.folder.glob("figures/*.pdf"))


@pytest.mark.slow
@every_experiment
def test_no_measurement_depends_on_the_batches_it_is_made_in(name, monkeypatch):
    assert built_in()[name].method
    family = f"toys_experiments.{built_in()[name].family}."
    modules = [m for n, m in sys.modules.items() if n.startswith(family) and hasattr(m, "BATCH")]
    if not modules:
        pytest.skip("its batches are those of toys.analysis.batching, which has its own tests")
    before = outputs(smoke(name, {}))
    for module in modules:
        monkeypatch.setattr(module, "BATCH", 7)
    for key, after in outputs(smoke(name, {})).items():
        np.testing.assert_allclose(after, before[key], rtol=2e-3, atol=2e-3, err_msg=key)


def neighbours(declared, value, papers):
    """Other values to try for a setting; some may be out of its range."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, str):
        return [choice for choice in get_args(declared.annotation) if choice != value]
    if isinstance(value, tuple):
        numeric = value and not isinstance(value[0], str)
        others = [
            value[1:],
            value[:-1],
            value[::-1],
            *([[v + 1 for v in value]] if numeric else []),
        ]
    elif value:
        others = [2 * value, value + 1, value - 1, value / 4, 0.9 * value, 1, 2]
    else:
        others = [2, 1, -1, 0.1]
    return [*others, papers]


@pytest.mark.slow
@every_experiment
def test_every_setting_changes_the_outputs(name):
    """In a small run with all its parts switched on. Other training is seen without doing it."""
    experiment = built_in()[name]
    paper, small = (flatten(experiment.settings(preset)) for preset in ("paper", "smoke"))
    base = {key: paper[key][:1] for key, value in small.items() if value == []}
    base |= {key: 2 for key, value in small.items() if key.endswith(".steps") and value > 100}
    base |= ROOMIER.get(name, {})

    def accepted(changes):
        with suppress(toys.InputError):
            return make_request(name, changes, "smoke")
        return None

    def effects_in(base):
        """A function that says whether some changes to `base` have any."""
        plan = plan_for(accepted(base))
        before = cache(lambda: outputs(smoke(name, base)))

        def differs(changes):
            other = plan_for(accepted(base | changes))
            if other.jobs.keys() != plan.jobs.keys():
                return True
            if any(other.identity(job, 0) != plan.identity(job, 0) for job in plan.jobs):
                return True
            after = outputs(smoke(name, base | changes))
            same = (np.array_equal(after[k], before()[k], equal_nan=True) for k in after)
            return after.keys() != before().keys() or not all(same)

        return differs

    idle, usual = [], effects_in(base)
    assert not usual({})
    settings = list(fields(experiment.settings("smoke", base)))
    rooms = [{k: v} for k, v in paper.items()] + [{k: 2} for k, _, v in settings if v is None]
    for key, declared, value in settings:
        if declared.annotation is str or key.startswith(OF_A_FILE):
            continue  # files and pretrained models have their own tests
        tries = [{key: other} for other in neighbours(declared, value, paper[key])]
        tries = [each for each in tries if each[key] != value]
        # Where the small run leaves a setting no room, one other setting is changed to make some.
        for room in ({}, *(each for each in rooms if key not in each)):
            if accepted(base | room) and (valid := [t for t in tries if accepted(base | room | t)]):
                break
        if not any(map(effects_in(base | room) if room else usual, valid)):
            idle.append(key)
    assert idle == NEEDS_A_WORKING_NETWORK.get(name, [])
