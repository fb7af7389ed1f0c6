import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toys
from toys.runs.sweeps.grid import join_values, split_values

QUIET = {"workers": 0, "progress": False}


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def stamps(sweep):
    return [(run.folder / "results.json").stat().st_mtime_ns for run in sweep.runs]


def test_a_sweep_shows_where_a_claim_stops_holding_and_can_be_widened(line, rewrite):
    swept = toys.sweep(line, {"slope": [1, 3]}, out="s", **QUIET)
    assert [claim.verdict for claim in swept.claims["learns"]] == ["fails", "holds"]
    for row in rows(Path("s/metrics.csv")):
        if row["metric"] == "double":
            assert float(row["value"]) == pytest.approx(2 * float(row["slope"]), abs=0.1)
    drawn = rows(Path("s/figures/claim-learns.csv"))
    assert {(r["series"], r["x"]) for r in drawn if r["x"]} == {("fails", "1"), ("holds", "3")}
    assert "holds" in swept._repr_html_()

    before = stamps(swept)
    wider = toys.sweep(line, {"slope": [1, 3, 5]}, out="s", **QUIET)
    assert stamps(wider)[:2] == before
    assert toys.load_sweep("s").runs[2]["slope"] == pytest.approx(5, abs=0.1)

    with pytest.raises(toys.InputError, match=r"also holds slope=1\.0,5\.0"):
        toys.sweep(line, {"slope": [3, 7]}, out="s", **QUIET)

    rewrite(line, '"slope": line.model', '"slope": 3 * line.model')
    rewrite(line, 'results["loss"]', 'results["los"]')
    edited = toys.sweep(line, {"slope": [1, 3, 5]}, out="s", **QUIET)
    assert [claim.verdict for claim in edited.claims["learns"]] == ["holds", "fails", "fails"]
    assert len(edited.failures) == 3


def test_failed_cells_do_not_lose_the_others(line, rewrite, toys_command):
    rewrite(line, "    line = trained", "    assert s.slope != 2, 'not two'\n    line = trained")
    arguments = "slope=2,3", "train.learning_rate=0.1,50", "train.steps=100"
    done = toys_command("sweep", line, *arguments, "--out", "s", "--workers", 0)
    assert done.returncode == 1
    assert "3 of 4 cells failed" in done.stderr
    assert "Traceback" not in done.stderr
    swept = toys.load_sweep("s")
    assert swept.fixed == {"train.steps": 100}
    assert "not two" in swept.cells[0].error
    assert "diverged" in swept.cells[3].error
    assert swept.claims["learns"][2].verdict == "holds"
    drawn = [row for row in rows(Path("s/figures/claim-learns.csv")) if row["y"]]
    assert [(row["series"], row["x"]) for row in drawn] == [("slope=3.0", "0.1")]


def test_three_settings_get_a_tidy_table(line):
    grid = {"slope": [2, 3], "train.steps": [50], "train.learning_rate": [0.1]}
    toys.sweep(line, grid, out="s", seeds=2, **QUIET)
    table = [row for row in rows(Path("s/metrics.csv")) if row["metric"] == "slope"]
    assert list(table[0]) == [*grid, "metric", "seed", "value"]
    assert [round(float(row["value"])) for row in table] == [2, 2, 3, 3]
    with pytest.raises(toys.InputError, match="holds a sweep of slope and"):
        toys.sweep(line, {"slope": [2, 3]}, out="s", **QUIET)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "needs a setting"),
        ({"slop": [1, 2]}, "slope"),
        ({"slope": [1, "steep"]}, "steep"),
        ({"slope": [1, "1.0"]}, "repeat"),
        ({"slope": range(40), "train.steps": range(40)}, "1,600"),
    ],
)
def test_a_bad_grid_is_refused_before_any_cell_runs(line, grid, message):
    with pytest.raises(toys.InputError, match=message):
        toys.sweep(line, grid, out="s", **QUIET)
    assert not Path("s").exists()


@given(st.lists(st.text("ab,=.", min_size=1), min_size=1))
def test_values_survive_the_command_line(values):
    assert split_values(join_values(values)) == values


def test_a_list_is_one_value():
    assert split_values(join_values([[3, 4], [5]])) == ["[3,4]", "[5]"]


def test_a_value_or_a_fixed_setting_that_was_refused_can_be_given_up(line, rewrite):
    rewrite(line, "def jobs(s):", "def jobs(s):\n    assert s.slope != 2 and s.train.steps != 7")
    with pytest.raises(toys.InputError, match="AssertionError"):
        toys.sweep(line, {"slope": [2, 3]}, {"train.steps": 7}, out="s", seeds=1, **QUIET)
    assert toys.sweep(line, {"slope": [2, 3]}, out="s", seeds=1, **QUIET).failures
    assert not toys.sweep(line, {"slope": [3]}, out="s", seeds=1, **QUIET).failures


RATES = [0.002, 0.004, 0.006, 0.008, 0.01]


def programs():
    return len(list(Path("cache/programs").glob("*/*-cache")))


@pytest.mark.long
@pytest.mark.empty_cache
def test_more_cells_that_differ_in_numbers_compile_nothing_more():
    def sweep(rates, densities):
        grid = {"train.learning_rate": rates, "world.densities": [[0.9, p] for p in densities]}
        return toys.sweep("superposition", grid, preset="smoke", progress=False, workers=1)

    sweep(RATES[:2], [0.1, 0.2])
    before = programs()
    assert not sweep(RATES[2:4], [0.03, 0.04]).failures
    assert programs() == before > 0


@pytest.mark.parametrize("fitting", [15, 6])
def test_cells_that_differ_in_numbers_train_in_one_vmap_as_far_as_memory_allows(
    line, monkeypatch, fitting
):
    from toys.runs.execution import tasks

    groups, train = [], tasks.train

    def counting(program, members, **options):
        if len(members) > fitting:
            raise MemoryError
        groups.append(len(members))
        train(program, members, **options)

    monkeypatch.setattr(tasks, "train", counting)
    swept = toys.sweep(line, {"train.learning_rate": RATES}, {"train.steps": 20}, **QUIET)
    assert not swept.failures
    assert max(groups) == fitting
    assert sum(groups) == 2 * 3 * len(RATES)
    for rate, run in list(zip(RATES, swept.runs, strict=True))[::2]:
        settings = {"train.learning_rate": rate, "train.steps": 20}
        alone = toys.run(line, settings, cache=False, **QUIET)
        for name in ("slope", "untrained", "double"):
            assert run[name] == pytest.approx(alone[name], rel=1e-4)
