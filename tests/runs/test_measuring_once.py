"""A seed is measured again only when something that its numbers depend on has changed."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import toys
from toys.runs.execution.plan import Plan
from toys.runs.execution.tasks import MeasureTask, TaskRunner


def run(experiment, settings=None, **options):
    return toys.run(experiment, settings, **{"workers": 0, "progress": False, **options})


@pytest.fixture
def measured(monkeypatch):
    """The seeds that this process has measured."""
    seeds, do = [], TaskRunner.do

    def spy(runner, task, report):
        if isinstance(task, MeasureTask):
            seeds.append(task.seed)
        return do(runner, task, report)

    monkeypatch.setattr(TaskRunner, "do", spy)
    return seeds


def test_only_a_new_seed_is_measured_and_the_numbers_are_those_of_measuring_all(line, measured):
    run(line)
    run(line)
    more = run(line, seeds=4)
    curves = more["loss"]
    assert measured == [0, 1, 2, 3]
    again = run(line, seeds=4, cache=False)
    assert measured[4:] == [0, 1, 2, 3]
    assert more.metrics == again.metrics
    np.testing.assert_array_equal(curves, again["loss"])


def test_changed_code_and_a_damaged_file_are_measured_again(line, measured, rewrite):
    first = run(line)
    kept = first.folder / ".measured"
    (kept / "seed-1.npz").write_bytes((kept / "seed-1.npz").read_bytes()[:-30])
    shutil.copy(kept / "seed-0.npz", kept / "seed-2.npz")
    assert run(line).metrics == first.metrics
    assert measured[3:] == [1, 2]
    rewrite(line, '"slope": line', '"slope": 1 + line')
    assert run(line)["slope"] == pytest.approx(1 + first["slope"])


@pytest.mark.parametrize("place", [".", "elsewhere"])
def test_an_edited_helper_is_measured_again(line, rewrite, monkeypatch, measured, place):
    helper = Path(place, "scores.py")
    helper.parent.mkdir(exist_ok=True)
    helper.write_text("BONUS = 1")
    monkeypatch.syspath_prepend(helper.parent.resolve())
    monkeypatch.delitem(sys.modules, "scores", raising=False)
    rewrite(line, "    line = trained", "    import scores\n    line = trained")
    for text in ("BONUS = 1", "BONUS = 1", "BONUS = 2"):
        helper.write_text(text)
        run(line, seeds=1)
    assert measured == [0, 0]


def test_without_the_cache_a_sweep_is_measured_again(line, measured):
    for cache in (True, True, False):
        toys.sweep(line, {"slope": [1, 2]}, seeds=1, workers=0, progress=False, cache=cache)
    assert measured == [0] * 4


def test_a_finished_paper_is_not_traced_unless_something_is_missing(measured, monkeypatch):
    traces, trace = [], Plan.trace
    monkeypatch.setattr(Plan, "trace", lambda plan: traces.append(trace(plan)))

    def again():
        return run("superposition", preset="smoke")

    first = again()
    assert (again().metrics, len(traces)) == (first.metrics, 1)
    figure = next(first.folder.glob("figures/*.pdf"))
    figure.unlink()
    again()
    assert figure.exists()
    checkpoint = next(first.folder.glob("checkpoints/*/seed-0/step-*/history.npz"))
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(whole[:-1])
    with pytest.warns(UserWarning, match="is damaged"):
        again()
    assert (checkpoint.read_bytes(), len(traces), measured) == (whole, 3, [0])
