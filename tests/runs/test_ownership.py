"""We delete or overwrite only what we wrote, and no damage to our own files is a dead end."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import toys
from toys.files.outputs import LEDGER, Outputs
from toys.runs.loading.request import make_request
from toys.runs.storage.embedding_cache import embed_cached
from toys.runs.storage.folder import Manifest, default_folder

FORMAT_1 = Path(__file__).parents[1] / "format-1"
DIGEST = "0123456789abcdef" * 2


def run(experiment, settings=None, **options):
    return toys.run(experiment, settings, **{"workers": 0, "progress": False, "seeds": 1} | options)


def put(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_text("mine")
    return [*map(Path, names)]


def intact(files):
    return all(file.read_text() == "mine" for file in files)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.empty_cache
def test_clearing_the_cache_leaves_what_others_keep_in_its_folders(line):
    run(line)
    embed_cached(np.asarray, "a model", np.eye(3).__getitem__, 3)
    entry = toys.cache()["models"][0]["name"]
    names = ["models/llama/w.bin", f"models/{DIGEST}/step-0000000001/w", f"models/{entry}/notes"]
    names += ["embeddings/mine.npz", f"embeddings/{DIGEST}.npz", "programs/tools/build-cache"]
    mine = put(*(f"cache/{name}" for name in names))
    assert [len(toys.cache()[kind]) for kind in ("models", "embeddings")] == [2, 1]
    assert toys.cache(clear="all")["bytes"] == 0
    assert sorted(contents("cache")) == sorted(mine)


def test_a_new_seed_redraws_our_figures_and_keeps_the_users(line):
    run(line, out="run")
    mine = put(*(f"run/figures/notes.{suffix}" for suffix in ("txt", "csv", "pdf")))
    mine += put("run/figures/loss.txt", "run/figures/loss.svg")
    copy = Path(shutil.copy("run/figures/loss.csv", "run/figures/first-try.csv"))
    with pytest.warns(UserWarning, match=r"loss\.txt was edited"):
        run(line, out="run", seeds=2)
    assert intact(mine)
    assert copy.read_text() != Path("run/figures/loss.csv").read_text()
    assert "2 seeds" in Path("run/figures/loss.new.txt").read_text()


def test_figures_from_before_the_ledger_are_redrawn_and_a_namesake_is_not(line):
    results = run(line, out="run")
    Path("run/figures", LEDGER).unlink()
    toys.plot(results, formats=["png"], width="3in")
    assert Path("run/figures/loss.pdf").resolve() in toys.plot(results, width="3in")
    mine = put("plots/loss.png")
    with pytest.warns(UserWarning, match="not ours"):
        assert Path("plots/loss.new.png") in toys.plot(results, out="plots")
    assert intact(mine)


def test_a_ledger_cannot_reach_out_of_its_folder():
    Outputs(Path()).write({"thesis.tex": b"mine"})
    ((name, digests),) = json.loads(Path(LEDGER).read_text()).items()
    Path("theirs").mkdir()
    Path("theirs", LEDGER).write_text(json.dumps({f"../{name}": digests}))
    Outputs(Path("theirs")).remove_all()
    assert intact([Path(name)])


def test_an_export_updates_its_files_apart_from_those_that_were_edited(line):
    written = toys.export(run(line, out="run"), out="paper")
    edited = [path for path in written if path.name in ("verdicts.tex", "loss.tex", "remake.sh")]
    for path in edited:
        path.write_text(path.read_text() + "% mine")
    before = contents("paper")
    with pytest.warns(UserWarning, match="was edited"):
        toys.export(run(line, out="run", seeds=3), out="paper")
    assert [path.read_bytes() for path in edited] == [before[path] for path in edited]
    assert "holds" in Path("paper/run/tables/verdicts.new.tex").read_text()
    assert "{holds}" in Path("paper/numbers.tex").read_text()


def test_a_report_replaces_its_own_page_unless_that_was_edited(line):
    results = run(line)
    toys.report(results)
    page = toys.report(results)
    page.write_text(page.read_text("utf-8").replace("The loss.", "My loss."), "utf-8")
    with pytest.raises(toys.InputError, match="has been edited"):
        toys.report(results)
    assert "My loss." in page.read_text("utf-8")


@pytest.mark.filterwarnings("error")
def test_stray_files_in_a_checkpoint_are_no_damage(line):
    first = run(line, out="run", cache=False)
    (step,) = Path("run/checkpoints/line/seed-0").iterdir()
    mine = put(step / "desktop.ini", step / "arrays/Thumbs.db", step / "arrays/d/desktop.ini")
    assert run(line, out="run", cache=False).metrics == first.metrics
    assert intact(mine)


def test_a_users_note_outlives_the_damaged_checkpoint_that_it_is_in(line):
    run(line, out="run", cache=False)
    (step,) = Path("run/checkpoints/line/seed-0").iterdir()
    put(step / "notes.txt", step / "history.npz")
    with pytest.warns(UserWarning, match="damaged"):
        run(line, out="run", cache=False)
    assert intact([step.with_name(f"from-{step.name}-notes.txt")])


def test_a_copy_does_not_take_over_the_built_ins_run_or_sweep():
    copy, *_ = toys.new("origins-linear.py", based_on="origins-linear")
    held = Path(shutil.copytree(FORMAT_1 / "run", "runs/origins-linear-smoke"))
    ours, theirs = (Manifest.of(make_request(e, config=held)) for e in ("origins-linear", copy))
    assert default_folder(ours, held) == held
    assert default_folder(theirs, held).name == f"{held.name}-2"
    shutil.copytree(FORMAT_1 / "sweep", "sweep")
    with pytest.raises(toys.InputError, match="sweep of the built-in origins-linear"):
        toys.sweep(copy, {"train.steps": [10, 20]}, preset="smoke", out="sweep", workers=0)


def test_a_changed_input_file_gets_a_folder_of_its_own(line, rewrite, capsys):
    rewrite(line, "    train: Train", '    file: str = setting("", "A file")\n    train: Train')
    Path("data.txt").write_text("abc")
    first = run(line, {"file": "data.txt"})
    assert first.inputs["file"].startswith("ba7816bf8f01cfea")  # the standard's own example
    Path("data.txt").write_text("abc")
    assert run(line, {"file": "data.txt"}).folder == first.folder
    Path("data.txt").write_text("abd")
    before = contents(first.folder)
    with pytest.raises(toys.InputError, match=r"data\.txt had other content"):
        run(line, {"file": "data.txt"}, out=first.folder)
    assert run(line, {"file": "data.txt"}, progress=True).folder != first.folder
    assert "data.txt had other content" in capsys.readouterr().err
    assert contents(first.folder) == before


def test_a_restart_says_that_the_code_changed(line, rewrite, capsys):
    run(line)
    rewrite(line, "NOISE = 0.1", "NOISE = 0.2")
    run(line, progress=True)
    assert "line-quick holds a run whose job line was made by other" in capsys.readouterr().err


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text('{"experi')])
def test_a_lost_manifest_costs_no_training(line, damage, finished, capsys):
    first = run(line, out="run", cache=False)
    damage(Path("run/run.json"))
    if finished:
        assert float(toys.load("run", experiment=line).model()) == first["slope"][0]
    else:
        Path("run/results.json").unlink()
    with pytest.raises(toys.InputError, match=r"run holds a run with|of another run"):
        run(line, {"slope": 1}, out="run")
    assert run(line, out="run", cache=False, progress=True).metrics == first.metrics
    assert ": 0 jobs to train" in capsys.readouterr().err


def test_a_lost_sweep_file_is_written_again(line, capsys):
    def sweep(values):
        return toys.sweep(line, {"slope": values}, seeds=1, workers=0, out="sweep")

    first = sweep([1, 3])
    Path("sweep/sweep.json").write_text("{")
    with pytest.raises(toys.InputError, match="Repeat the sweep's command"):
        toys.load_sweep("sweep")
    with pytest.raises(toys.InputError, match="cells of another sweep"):
        sweep([5, 6])
    assert sweep([1, 3]).cells == first.cells
    assert capsys.readouterr().err.count("already finished") == 2


def test_an_old_run_plots_after_its_settings_or_rules_change_and_says_so(line, rewrite):
    rewrite(line, "    train: Train", '    label: str = setting("a", "Unused")\n    train: Train')
    run(line, out="run")
    rewrite(line, "label: str", "title: str")
    with pytest.warns(UserWarning, match="ignored: label"), pytest.warns(match="have title=a"):
        assert toys.plot("run", experiment=line)
    rewrite(line, "title: str", "label: str")
    rewrite(line, "above=2.5", "above=2.6")
    with pytest.warns(UserWarning, match="earlier rules"):
        toys.export("run", experiment=line, out="paper")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored["metrics"].update(untrained=[5]), "judged on other numbers"),
        (lambda stored: stored["claims"][0].update(rules=[]), "damaged at claims.0.rules"),
    ],
)
def test_changed_results_are_not_exported(line, change, message):
    file = run(line, out="run").folder / "results.json"
    change(stored := json.loads(file.read_text()))
    file.write_text(json.dumps(stored))
    with pytest.raises(toys.InputError, match=message):
        toys.export("run", experiment=line, out="paper")
    assert not Path("paper").exists()


def test_an_array_may_have_any_name(line, rewrite):
    rewrite(line, '"slope": line.model,', '"slope": line.model, "file": [1], "allow_pickle": [2],')
    results = run(line)
    assert (results["file"].tolist(), results["allow_pickle"].tolist()) == ([[1]], [[2]])


@pytest.mark.parametrize("out", ["gs://bucket/run", Path("s3://bucket/run")])
def test_a_bucket_does_not_become_a_local_folder(line, out):
    shipped = toys.describe("onion")["shipped"]
    for call in (
        lambda: run(line, out=out),
        lambda: toys.sweep(line, {"slope": [1, 2]}, out=out),
        lambda: toys.plot(shipped, out=out),
        lambda: toys.export(shipped, out=out),
        lambda: toys.report(shipped, out=f"{out}.html"),
    ):
        with pytest.raises(toys.InputError, match=":// is not supported"):
            call()
    assert not list(Path().glob("*:"))
