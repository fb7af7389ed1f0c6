"""Getting at models: one job alone, snapshots, after failed measuring, and the shipped ones."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from sklearn.metrics import r2_score

import toys
from toys.models.sites import observe
from toys.runs import rehearsal
from toys.runs.execution.tasks import measure
from toys.runs.pretrained import models_folder
from toys_experiments.maze.maze_structure import method as maze_structure
from toys_experiments.othello import site_probes

QUIETLY = {"workers": 0, "progress": False, "seeds": 1}


def in_a_notebook(file):
    return SimpleNamespace(**runpy.run_path(str(file)))


def test_train_gives_a_runs_model_and_trains_only_what_it_needs(line, rewrite):
    other = '"other": fit(init, double_loss, optimizer, parents={"line": "line"})'
    rewrite(line, '"double": fit', f'{other}, "double": fit')
    double = toys.train(line, "double", {"slope": 2}, seed=1, out="run", progress=False)
    assert float(double.model) == pytest.approx(4, abs=0.1)
    assert {path.name for path in Path("run/checkpoints").iterdir()} == {"line", "double"}
    run = toys.run(line, {"slope": 2}, out="run", **QUIETLY | {"seeds": 2})
    assert (run["double"][1], run.reused) == (float(double.model), 0)


def test_train_leaves_no_folder_and_names_the_jobs_and_a_divergence(line):
    toy = in_a_notebook(line)
    double = toys.train(toy, "double", progress=False)
    assert abs(double.untrained) < 1 < double.model
    assert {path.name for path in Path().iterdir()} == {"cache", "line.py"}
    with pytest.raises(toys.InputError, match="Did you mean 'double'"):
        toys.train(toy, "doubel", progress=False)
    with pytest.raises(toys.RunError, match="line diverged at step"):
        toys.train(toy, "double", {"train.learning_rate": 100}, progress=False)


def test_a_snapshot_is_the_model_of_a_shorter_run(line, rewrite):
    rewrite(line, "steps=s.train.steps,", "steps=s.train.steps, snapshots=(2,),")
    whole, short = (toys.run(line, {"train.steps": steps}, **QUIETLY) for steps in (9, 2))
    assert whole.model(step=2) == short.model() != whole.model()
    assert (whole.model(step=0), whole.model(step=9)) == (whole["untrained"][0], whole["slope"][0])
    with pytest.raises(toys.InputError, match="steps 0, 2, 9, not at 3"):
        whole.model(step=3)


def test_a_run_whose_measuring_failed_gives_its_models_and_nothing_else(line, rewrite):
    rewrite(line, "    line = trained", "    1 / 0\n    line = trained")
    with pytest.raises(toys.InputError, match="ZeroDivisionError"):
        toys.run(line, out="run", **QUIETLY)
    toys.train(line, "double", out="run", progress=False)
    with pytest.warns(UserWarning, match="measuring failed"):
        run = toys.load("run", experiment=line)
    assert float(run.model("double")) == pytest.approx(6, abs=0.1)
    for use in (lambda: run["slope"], run.figure, run.to_frame, lambda: toys.plot("run")):
        with pytest.raises(toys.InputError, match="unfinished"):
            use()
    rewrite(line, "    1 / 0\n", "")
    toys.run(line, out="run", **QUIETLY)
    assert toys.load("run")["double"][0] == run.model("double")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("line.untrained", "line.untrianed", r"(?s)in measure.*untrianed"),
        ('results["loss"]', 'results["los"]', r"(?s)in figures.*Did you mean 'loss'"),
        ('"slope": line', '"slop": line', "'slope', which was not measured"),
        ("np.arange(loss.shape[1])", "np.arange(7)", r"(?s)in figures.*7 columns"),
    ],
)
def test_a_mistake_shows_before_a_long_training(line, rewrite, old, new, message):
    rewrite(line, old, new)
    with pytest.raises(toys.InputError, match=message):
        toys.run(line, {"train.steps": 10**9}, out="run", **QUIETLY)
    assert not Path("run/checkpoints").exists()


@pytest.mark.parametrize(
    "needs_training",
    [
        "assert trained['line'].model > 2",
        "np.flatnonzero(trained['line'].history['loss'] < 0.5)[0]",
        "{3: 0}[round(float(trained['line'].model))]",
        "{'3': 0}[str(round(float(trained['line'].model)))]",
    ],
)
def test_a_measure_that_needs_trained_models_still_runs(line, rewrite, monkeypatch, needs_training):
    monkeypatch.setattr(rehearsal, "LONG_SECONDS", 0)
    rewrite(line, "    line = trained", f"    {needs_training}\n    line = trained")
    if needs_training.startswith("{'"):  # a missing name looks like a mistake, so this opts out
        rewrite(line, "NOISE = ", "REHEARSE = False\nNOISE = ")
    assert toys.run(line, **QUIETLY)["slope"] == pytest.approx([3], abs=0.05)


def test_a_metric_that_only_a_trained_model_gives_still_runs(line, rewrite, monkeypatch):
    monkeypatch.setattr(rehearsal, "LONG_SECONDS", 0)
    rewrite(line, '"slope": line.model', '"slope" if line.model > 2 else "flat": line.model')
    assert toys.run(line, **QUIETLY)["slope"] == pytest.approx([3], abs=0.05)


def test_an_object_runs_sweeps_and_reopens_as_its_file_does(line):
    toy = in_a_notebook(line)
    run = toys.run(toy, out="run", progress=False)
    assert run["slope"] == pytest.approx(toys.run(line, workers=0, progress=False)["slope"])
    assert (run.scale, run.environment["workers"]) == ("custom", 0)
    assert toys.load("run", experiment=toy).model() == run["slope"][0]
    assert toys.report(run).stat().st_size
    assert toys.plot("run", experiment=toy, out="plots")
    toys.sweep(toy, {"slope": [1, 2]}, seeds=1, out="sweep", progress=False)
    before = toy.measure
    toy.measure = lambda *given: before(*given) | {"double": 7}  # as running a cell again would
    sweep = toys.sweep(toy, {"slope": [1, 2]}, seeds=1, out="sweep", progress=False)
    assert [each["double"][0] for each in sweep.runs] == [7, 7]
    with pytest.raises(toys.InputError, match="runs in this process"):
        toys.run(toy, workers=2)
    with pytest.raises(toys.InputError, match="not an experiment: it lacks PAPER"):
        toys.run(np)


def test_the_shipped_models_are_small_and_a_wrong_name_lists_them():
    assert 0 < sum(path.stat().st_size for path in models_folder().glob("*/*")) < 15e6
    with pytest.raises(toys.InputError, match=r"Choose from: .*onion"):
        toys.pretrained("gpt")


def test_the_onion_network_copies_and_only_its_onion_probe_reads_the_memory():
    p = toys.pretrained("onion")
    assert "".join(p.decode(p.model(p.encode("magnitude")).argmax(-1)[0])) == "magnitude"
    data = p.sample(200)
    scored = np.arange(9) < data["lengths"][:, None]
    for name in ("onion", "linear"):
        read = p.probe(name).read(p.model, data["tokens"], data["lengths"])
        exact = np.all(read.argmax(-1) == data["targets"], 1, where=scored).mean()
        assert exact == pytest.approx(p.scores[f"width-64/probe-{name}"], abs=0.1)


def test_the_othello_network_plays_legally_and_its_stored_probe_reads_the_board(monkeypatch):
    monkeypatch.delattr(site_probes, "read")  # no scale is measured again
    p = toys.pretrained("othello")
    assert p.decode(p.encode("f5 d6 c3")) == ["f5", "d6", "c3"]
    replies = p.model(p.encode("f5")[None])[0, -1].argsort()[-3:]
    assert sorted(p.decode(replies)) == ["d6", "f4", "f6"]  # the three that the rules allow
    games, probe = p.sample(64), p.probe("mine")
    logits, sites = jax.jit(lambda m, x: observe(m, x, read=probe.site))(p.model, games["tokens"])
    legal = np.take_along_axis(np.asarray(games["legal"]), logits.argmax(-1)[..., None], -1)
    assert legal[games["scored"]].mean() == pytest.approx(p.scores["legal"], abs=0.01)
    read = probe.probabilities(sites[probe.site]).argmax(-1) == games["board"]
    assert read[games["scored"]].mean() == pytest.approx(p.scores["mine"], abs=0.01)
    bilinear = p.probe("bilinear")  # of the second paper on this network, at the same block
    read = bilinear.probabilities(sites[bilinear.site]).argmax(-1) == games["board"]
    assert read[games["scored"]].mean() == pytest.approx(p.scores["bilinear"], abs=0.01)
    with pytest.raises(toys.InputError, match="bilinear"):
        p.probe("bilnear")


def test_the_maze_network_solves_and_its_stored_probe_and_dictionary_fit_it(monkeypatch):
    monkeypatch.delattr(maze_structure, "whitened_logistic_weights")  # nothing is fitted again
    p = toys.pretrained("maze")
    mazes, probe = p.sample(64), p.probe("learned/walls")

    @jax.jit
    def run(model, prompts):
        sites = observe(model, prompts, read=[probe.site, "blocks.0.hook_resid_post"])[1]
        return model.greedy(prompts, steps=25), sites

    rollouts, sites = run(p.model, mazes["prompts"])
    solved = np.all(rollouts - 11 == mazes["path"], 1, where=mazes["path"] >= 0)
    assert solved.mean() == pytest.approx(p.scores["learned/exact"], abs=0.05)
    read = probe.probabilities(sites[probe.site][:, -1]).argmax(-1) == mazes["layout"]
    assert read.mean() == pytest.approx(p.scores["learned/walls/accuracy"], abs=0.03)
    x = sites["blocks.0.hook_resid_post"][:, 3:99].reshape(-1, p.settings["model.width"])
    explained = r2_score(
        x, p.trained("learned-dictionary").model(x), multioutput="variance_weighted"
    )
    assert explained == pytest.approx(p.scores["learned/dictionary/explained_variance"], abs=0.01)
    with pytest.raises(toys.InputError, match="Did you mean 'learned-dictionary'"):
        p.trained("learned-dictionry")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.long if name == "onion" else pytest.mark.slow)
        for name in toys.pretrained()
    ],
)
def test_a_shipped_models_scores_are_measured_again(name):
    p, found = toys.pretrained(name), {}
    for paper in reversed(p._papers):
        found |= measure(paper.plan, dict(paper), paper.seed)
    scores = {key: np.nan if value is None else value for key, value in p.scores.items()}
    again = {key: float(found[key]) for key in scores}
    assert again == pytest.approx(scores, abs=0.005, nan_ok=True)
