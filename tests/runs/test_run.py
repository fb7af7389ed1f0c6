"""The Python API, end to end, on a user's own small experiment."""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

import toys
from toys.runs.execution.tasks import TaskRunner, TrainTask
from toys.training.checkpoints import Store
from toys.training.loop import train


def run(experiment, settings=None, **options):
    return toys.run(experiment, settings, **{"workers": 0, "progress": False, **options})


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def trained(monkeypatch):
    """The groups of (job, seed) that this process has trained."""
    groups, do = [], TaskRunner.do

    def spy(runner, task, report):
        if isinstance(task, TrainTask):
            groups.append(task.units)
        return do(runner, task, report)

    monkeypatch.setattr(TaskRunner, "do", spy)
    return groups


def test_a_run_finds_the_truth_and_stores_the_contract(line, trained):
    results = run(line, first_seed=5)
    assert results["slope"] == pytest.approx([3, 3, 3], abs=0.05)
    assert results["double"] == pytest.approx(2 * results["slope"])
    assert trained == [tuple((job, seed) for seed in (5, 6, 7)) for job in ("line", "double")]
    stored = json.loads(
        Path("runs/line-quick/results.json").read_text(), parse_constant=pytest.fail
    )
    assert (stored["format"], stored["scale"], stored["seeds"]) == (1, "custom", [5, 6, 7])
    assert stored["settings"]["train.steps"] == 200
    (claim,) = stored["claims"]
    assert claim["values"] == stored["metrics"]["slope"]
    assert (claim["verdict"], claim["published"]["matches"]) == ("holds", True)
    assert "3 seeds (5 to 7)" in (results.folder / "figures/loss.txt").read_text()


@pytest.mark.empty_cache
@pytest.mark.optimised
def test_workers_agree_with_vmap_and_exactly_with_each_other(line):
    stacked, one, two = (run(line, out=str(n), workers=n, cache=False) for n in (0, 1, 2))
    assert one.metrics == two.metrics
    assert stacked["slope"] == pytest.approx(one["slope"], abs=1e-5)
    assert len(set(one.metrics["slope"])) == 3
    assert not Path("cache").exists()


def test_models_are_reused_by_another_experiment_but_never_stale(line, trained, rewrite):
    first = run(line)
    other = Path(shutil.copy(line, "other.py"))
    rewrite(other, '"The loss."', '"Another caption."')
    rewrite(other, "line_loss", "renamed_loss")
    second = run(other)
    assert (second.reused, second.metrics, len(trained)) == (6, first.metrics, 2)
    assert run(other, out="fresh", cache=False).reused == 0
    assert run(other, {"slope": 2}).reused == 0  # only the parent's data differs
    rewrite(other, "optax.sgd(0.25)", "optax.sgd(0.2)")
    assert run(other).reused == 3
    rewrite(other, "NOISE = 0.1", "NOISE = 0.2")
    assert run(other).reused == 0


def test_more_seeds_train_only_the_new_ones(line, trained):
    first = run(line, cache=False)
    more = run(line, cache=False, seeds=4)
    assert trained[2:] == [(("line", 3),), (("double", 3),)]
    assert (more.folder, more.metrics["slope"][:3]) == (first.folder, first.metrics["slope"])


def test_a_folder_with_another_run_is_refused_untouched(line, rewrite):
    run(line, out="held")
    before = contents("held")
    for options, reason in [
        ({"settings": {"slope": 1}}, "slope=3.0"),
        ({"preset": "smoke"}, "the quick run of line"),
        ({"seeds": 2}, "seeds 0 to 2"),
    ]:
        with pytest.raises(toys.InputError, match=reason):
            run(line, out="held", **options)
    with FileLock("held/.lock"), pytest.raises(toys.InputError, match="Another command"):
        run(line, out="held")
    rewrite(line, "NOISE = 0.1", "NOISE = 0.2")
    with pytest.raises(toys.InputError, match="job line was made by other code"):
        run(line, out="held")
    with pytest.raises(toys.InputError, match="not a resumable run"):
        run(line, out=".")
    assert contents("held") == before


def test_a_moved_run_is_redrawn_from_its_results_alone(line):
    folder = run(line).folder.rename("moved é")
    before = {path.name: path.read_bytes() for path in folder.glob("figures/[!.]*")}
    shutil.rmtree(folder / "checkpoints")
    shutil.rmtree(folder / "figures")
    with pytest.raises(toys.InputError, match="--experiment"):
        toys.plot(folder)
    assert {path.name: path.read_bytes() for path in toys.plot(folder, experiment=line)} == before
    assert set(before) == {"loss.pdf", "loss.png", "loss.csv", "loss.txt"}


def test_one_diverged_seed_stays_counted_and_no_claim_holds(line, rewrite):
    rewrite(line, "np.float32(s.slope)", "np.float32(np.inf if seed == 1 else s.slope)")
    results = run(line, seeds=5)
    assert [(d.job, d.seed, d.step) for d in results.diverged] == [("line", 1, 1)]
    assert [value is None for value in results.metrics["slope"]] == [False, True, *[False] * 3]
    assert results.claims[0].verdict == "inconclusive"
    assert "not drawn: seed 1" in (results.folder / "figures/loss.txt").read_text()


def test_smoke_gives_no_verdict_even_on_a_true_claim(line):
    results = run(line, {"train.steps": 200}, preset="smoke")
    assert results["slope"] == pytest.approx([3, 3, 3], abs=0.05)
    assert results.claims[0].verdict == "inconclusive"


def test_an_experiment_needs_no_jobs(line):
    with line.open("a") as file:
        file.write("jobs = lambda s: {}\n")
        file.write("measure = lambda s, t, key: {'slope': 3, 'untrained': 0, 'loss': [1, 0]}\n")
    assert run(line).claims[0].verdict == "holds"


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 2}', "Upgrade"), ('{"format": 1}', "damaged"), ("{", "Cannot read")],
)
def test_unreadable_results_are_named(content, message):
    Path("results.json").write_text(content)
    with pytest.raises(toys.InputError, match=message):
        toys.load(".")


def test_a_model_too_large_for_memory_is_refused_before_it_is_made(line, rewrite):
    rewrite(line, "(2, 64)", "(2, 10**13)")
    with pytest.raises(toys.InputError, match="GiB of memory"):
        run(line, workers=1)
    assert not Path("runs").exists()


def test_a_child_is_never_paired_with_other_weights_of_its_parent(line, monkeypatch):
    """As when the parent is trained again on a device that rounds differently."""
    first, save = run(line, seeds=1, out="run"), Store.save

    def rounded_otherwise(store, checkpoint, finished):
        if store.folder.parent.name == "line":
            checkpoint.state["model"] = checkpoint.state["model"] + 1
        save(store, checkpoint, finished=finished)

    monkeypatch.setattr(Store, "save", rounded_otherwise)
    shutil.rmtree("run/checkpoints/line")
    (parent,) = (each for each in toys.cache()["models"] if "line: line" in each["about"])
    shutil.rmtree(Path("cache/models", parent["name"]))
    with pytest.warns(UserWarning, match="double.* was fitted to other weights"):
        second = run(line, seeds=1, out="run")
    assert second["slope"] == pytest.approx(first["slope"] + 1)
    assert second["double"] == pytest.approx(2 * second["slope"])


@pytest.mark.empty_cache
def test_the_cache_is_listed_sized_and_cleared(line, toys_command):
    run(line, seeds=1)
    Path("cache/mine.txt").write_text("not ours")
    listed = json.loads(toys_command("cache", "--json").stdout)
    assert {each["about"] for each in listed["models"]} == {
        "line: line, seed 0",
        "line: double, seed 0",
    }
    assert listed["bytes"] == sum(map(len, contents("cache").values())) - len("not ours")
    assert "models of line" in toys_command("cache", "--clear", "programs").stdout
    assert toys.cache(clear="all")["bytes"] == 0
    assert list(contents("cache")) == [Path("cache/mine.txt")]
    with pytest.raises(toys.InputError, match=r"holds no '\.\.'"):
        toys.cache(clear="..")


@pytest.mark.parametrize("measured", ['"slope": line.model', '"untrained": line.untrained'])
def test_a_yes_or_no_outcome_cannot_be_judged_as_a_number(measured, line, rewrite):
    rewrite(line, measured, f"{measured} > 0")
    with pytest.raises((toys.RunError, toys.InputError), match="binary=True"):
        run(line, seeds=1)


def test_a_group_that_runs_out_of_memory_is_halved_until_it_fits(line, trained, monkeypatch):
    def cramped(program, members, **options):
        if len(members) > 2 or any(member.inputs.seed == 4 for member in members):
            raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        train(program, members, **options)

    with monkeypatch.context() as patch:
        patch.setattr("toys.runs.execution.tasks.train", cramped)
        with pytest.raises(toys.RunError, match=r"^Memory ran out on line, seed 4\. .*\nEvery"):
            run(line, seeds=5)
    trained.clear()
    assert run(line, seeds=5)["slope"] == pytest.approx([3] * 5, abs=0.05)
    assert trained == [(("line", 4),), (("double", 4),)]


def test_an_unfinished_run_may_give_up_seeds(line, rewrite):
    rewrite(line, "    line = trained", "    1 / 0\n    line = trained")
    with pytest.raises(toys.InputError, match="ZeroDivisionError"):
        run(line, seeds=4, out="run")
    rewrite(line, "    1 / 0\n", "")
    with pytest.raises(toys.InputError, match="seeds 0 to 3"):
        run(line, first_seed=1000, out="run")
    assert run(line, seeds=2, out="run").seeds == [0, 1]


@pytest.mark.parametrize("slope", [3, 2])
def test_published_marks_beside_changed_settings_get_a_caveat(slope, line, rewrite):
    marks = 'chart.panel(x="", y="Slope").published(["a"], results.published(["slope"]))'
    rewrite(line, "    yield chart", f"    {marks}\n    yield chart")
    caption = (run(line, {"slope": slope}, seeds=1).folder / "figures/loss.txt").read_text()
    assert ("for the paper's settings" in caption) == (slope != 3)
