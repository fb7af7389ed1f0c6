"""Tidy frames, tables of chosen metrics, and shipped runs by name."""

import shutil
from pathlib import Path

import pytest
from scipy import stats

import toys
from toys.runs.reporting.tables import difference_table

QUIET = {"workers": 0, "progress": False}


def cells(markdown):
    head, _, *rows = (
        [cell.strip() for cell in row.split("|")[1:-1]] for row in markdown.splitlines()
    )
    return head, rows


def test_a_runs_frame_has_a_row_for_each_seed_and_metric():
    run = toys.load("onion")
    wide = run.to_frame().pivot(index="seed", columns="metric", values="value")
    assert (list(wide.index), set(wide.columns)) == (run.seeds, set(run.metrics))
    assert wide["width-64/task"].tolist() == run.metrics["width-64/task"]


def test_a_sweeps_frame_and_table_have_its_settings(line):
    sweep = toys.sweep(line, {"slope": [1, 3]}, **QUIET)
    doubles = sweep.to_frame().query("metric == 'double'").groupby("slope")["value"]
    assert doubles.mean().to_dict() == pytest.approx({1: 2, 3: 6}, abs=0.05)
    head, rows = cells(toys.table(sweep, "untrained", labels={"untrained": "Before"}))
    assert (head, [row[0] for row in rows]) == (["Slope", "Before"], ["1.0", "3.0"])
    start = sweep.runs[0]["untrained"]
    expected = start.mean(), *stats.ttest_1samp(start, 0).confidence_interval()
    shown = [float(word.strip("[],")) for word in rows[0][1].split()]
    assert shown == pytest.approx(expected, abs=0.001)


def test_a_table_has_the_chosen_conditions_in_their_order(toys_command):
    conditions = "--condition", "width-64", "--condition", "plant*"
    done = toys_command("table", "onion", "--metric", "unigram", "--metric", "task", *conditions)
    head, rows = cells(done.stdout)
    assert head == ["Condition", "Unigram", "Task"]
    assert [row[0] for row in rows] == ["Width 64", "Planted"]
    assert rows[0][2].startswith(f"{toys.load('onion')['width-64/task'].mean():.3f} [")
    with pytest.raises(toys.InputError, match="Did you mean 'unigram'"):
        toys.table("onion", "unigrams")


def test_a_shipped_run_opens_by_name_unless_a_folder_has_that_name():
    assert toys.load("ideal-words/siglip").preset == "siglip"
    assert toys.load("onion/quick").folder == Path(toys.describe("onion")["shipped"])
    with pytest.raises(toys.InputError, match="Did you mean 'onion'"):
        toys.load("onoin")
    shutil.copytree(toys.load("superposition").folder, "onion")
    assert toys.load("onion").experiment == "superposition"


def test_drawing_a_shipped_run_leaves_the_package_alone():
    written = toys.plot("onion", figure="edits", formats=["svg"])
    assert {path.parent for path in written} == {Path("runs/onion-shipped")}


def test_a_setting_left_empty_is_not_a_blank_cell():
    assert difference_table(toys.load("subliminal")).rows == [("world.file", "empty", "mnist.npz")]
