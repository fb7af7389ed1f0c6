"""What later releases owe to this one. Never remake format-1/, and only ever add to public.txt."""

import importlib
import inspect
import json
import pickle
import re
import shutil
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest
import typer
from jax.flatten_util import ravel_pytree

import toys
from toys import _released, explore, kit
from toys.cli.main import app
from toys.runs.loading.catalog import built_in
from toys.runs.loading.request import make_request
from toys.runs.pretrained import Pretrained
from toys.runs.settings import flatten

HERE = Path(__file__).parent
# In it, copies.tar.xz holds what `toys new` wrote, with and without --from. families.tar.xz holds
# smoke runs, without their figures.
FORMAT_1 = HERE / "format-1"
PINNED = set((HERE / "public.txt").read_text("utf-8").splitlines())
with tarfile.open(FORMAT_1 / "copies.tar.xz") as _copies:
    RELEASED_PAPERS = [
        match[1].replace("_", "-")
        for name in _copies.getnames()
        if (match := re.fullmatch(r"my_(\w+)\.py", name))
    ]
ONE_OF_EACH_FAMILY = (
    "circular-features",
    "kalman-states",
    "maze-structure",
    "othello-linear",
    "onion",
    "data-diversity",
)


@pytest.mark.filterwarnings("ignore:The job .* was trained by other code")
def test_a_format_1_run_opens_whole():
    run = toys.load(FORMAT_1 / "run")
    stored = json.loads((run.folder / "results.json").read_bytes())
    assert (run.format, run.metrics, len(run.claims)) == (1, stored["metrics"], 6)
    # The weights give back the cosine that was measured from them.
    rows = np.asarray(run.model("sgd-3").unembedding[...])
    steps = [[rows[t | 1 << c] - rows[t] for t in range(8) if not t >> c & 1] for c in range(3)]
    units = steps / np.linalg.norm(steps, axis=2, keepdims=True)
    cosines = (units @ units.swapaxes(1, 2))[:, ~np.eye(4, dtype=bool)]
    assert cosines.mean() == pytest.approx(run["sgd-3/unembedding"][0], abs=1e-5)
    assert run.trained("sgd-3").history["step"][-1] == 20
    assert run["sgd-3/matrix"].shape == (1, 3, 3)
    assert Path("out/training.png") in toys.plot(run, out="out", formats=["png"])


def test_a_format_1_sweep_and_its_settings_files_open():
    sweep = toys.load_sweep(FORMAT_1 / "sweep")
    assert [run.settings["train.steps"] for run in sweep.runs] == [10, 20]
    assert "train.steps" in toys.report(sweep, out="page.html").read_text("utf-8")
    wanted = toys.load(FORMAT_1 / "run").settings
    for config in ("run", "run/run.json", "settings.toml", "settings.yaml", "settings.json"):
        found = flatten(make_request("origins-linear", config=FORMAT_1 / config).settings)
        assert wanted.items() <= found.items()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("executed").resolve(),)


def test_opening_a_run_executes_nothing_from_it(toys_command, monkeypatch):
    theirs = Path(shutil.copytree(FORMAT_1 / "run", "theirs"))
    code = f"open({str(Path('executed').resolve())!r}, 'w')"
    for name in ("trap.py", "numpy.py", "sitecustomize.py"):
        (theirs / name).write_text(code)
    np.savez(theirs / "arrays.npz", **{"sgd-3/matrix": np.array([Trap()])})
    (history,) = theirs.glob("checkpoints/sgd-3/*/*/history.npz")
    history.write_bytes(pickle.dumps(Trap()))
    # With the checksums taken out, as anyone who changed the files could do.
    stored = json.loads((theirs / "results.json").read_text()) | {"arrays_checksum": None}
    (theirs / "results.json").write_text(json.dumps(stored))
    status = json.loads(history.with_name("status.json").read_text())
    unchecked = {key: status[key] for key in ("identity", "step", "finished", "diverged_at")}
    history.with_name("status.json").write_text(json.dumps(unchecked))
    with pytest.raises(toys.InputError, match="Cannot read"):
        toys.load(theirs)["sgd-3/matrix"]
    with pytest.raises(toys.RunError, match="cannot be read"):
        toys.load(theirs).model("sgd-3")
    stored |= {"experiment": "theirs/trap.py", "file": "trap.py"}
    (theirs / "results.json").write_text(json.dumps(stored))
    monkeypatch.chdir(theirs)
    for command in (["plot"], ["report"], ["export", "--out", "out"]):
        # The installed command, unlike `python -m`, leaves the current folder off the path.
        done = toys_command(*command, ".", flags=["-P"])
        assert (done.returncode, "is not built in" in done.stderr) == (2, True), done.stderr
    assert not Path("../executed").exists()


def parameters(name, function):
    yield name
    with_default = "{0.name}={0.default!r}"
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    for index, each in enumerate(listed):
        plain = each.default is each.empty or " at 0x" in repr(each.default)
        place = "keyword" if each.kind is each.KEYWORD_ONLY else index
        yield f"{name} {place} {each.name if plain else with_default.format(each)}"


def pinned_imports():
    """The module and name of everything that public.txt lists below `toys`."""
    return {tuple(line.rsplit(".", 1)) for line in PINNED if re.fullmatch(r"toys\.[\w.]+", line)}


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("toys.")]
    internal = {"model_config", "model_post_init", "attach", "write", "experiment_file"}
    return {name for base in ours for name in vars(base) if not name.startswith("_")} - internal


def public_surface():
    listed = {(each.__name__, name) for each in (toys, explore, kit) for name in each.__all__}
    for module, name in listed | pinned_imports():
        found = getattr(importlib.import_module(module), name)
        if not hasattr(found, "model_fields"):
            yield from parameters(f"{module}.{name}", found)
        elif module != "toys":
            yield from (f"{module}.{name} {field}".strip() for field in ("", *found.model_fields))
        else:
            yield f"toys.{name}"
    for kind in (toys.Results, toys.Sweep, Pretrained):
        yield from (f"{kind.__name__}.{field}" for field in getattr(kind, "model_fields", ()))
        for name in members(kind):
            yield from parameters(f"{kind.__name__}.{name}", getattr(kind, name))
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"toys {name} {flag}" for each in command.params for flag in each.opts)
    for name, experiment in built_in().items():
        yield from (f"{name} --preset {preset}" for preset in experiment.presets)
        yield from (f"{name} {key}=" for key in flatten(experiment.defaults))


def test_public_names_flags_and_settings_are_pinned():
    today = set(public_surface())
    assert sorted(PINNED - today) == [], "Programs may rely on these. Bring them back."
    new = sorted(today - PINNED)
    assert not new, "\n".join(["If these are meant to be public, add them to public.txt:", *new])


def test_the_docs_and_the_template_import_only_public_names():
    docs = (page for page in HERE.parent.glob("docs/**/*.*") if page.suffix != ".png")
    pages = [*toys.new("new.py"), *docs]
    text = "".join(page.read_text("utf-8") for page in pages)
    statements = re.findall(r"from (toys\.[\w.]+) import ([\w, ]+)", text)
    imported = {(module, name) for module, names in statements for name in names.split(", ")}
    assert imported
    assert imported <= pinned_imports()


def test_every_moved_module_and_renamed_name_is_reached_by_its_released_name():
    for module, successors in _released.MOVED.items():
        released = importlib.import_module(f"toys.{module}")
        for successor in (importlib.import_module(f"toys.{each}") for each in successors):
            defined = inspect.getmembers(successor, inspect.isfunction)
            own = [name for name, each in defined if each.__module__ == successor.__name__]
            assert all(hasattr(released, name) for name in own)
    for old, new in _released.RENAMED.items():
        module, name = f"toys.{old}".rsplit(".", 1)
        released = importlib.import_module(module)
        assert getattr(released, name) is getattr(released, new)
    with pytest.raises(ImportError):
        from toys.worlds.mazes import never_released  # noqa: F401


def unpack(name):
    with tarfile.open(FORMAT_1 / name) as archive:
        archive.extractall(filter="data")


@pytest.mark.parametrize("name", RELEASED_PAPERS)
def test_a_copy_that_the_release_wrote_loads(name):
    unpack("copies.tar.xz")
    request = make_request(f"my_{name.replace('-', '_')}.py", preset="smoke")
    assert request.experiment.claims(request.settings)
    assert flatten(request.settings).keys() <= flatten(built_in()[name].defaults).keys()


def copy_of(name):
    marks = () if name in ONE_OF_EACH_FAMILY else pytest.mark.slow
    return pytest.param(f"my_{name.replace('-', '_')}", marks=marks)


@pytest.mark.long
@pytest.mark.parametrize("name", ["new", *map(copy_of, RELEASED_PAPERS)])
def test_a_file_that_the_release_wrote_runs(name, check_figures):
    unpack("copies.tar.xz")
    toys.run(f"{name}.py", preset="smoke", seeds=1, workers=0, out="run", progress=False)
    check_figures(Path("run/figures"), [".pdf"], "series")


@pytest.mark.filterwarnings("ignore:The job .* was trained by other code")
@pytest.mark.parametrize("name", ONE_OF_EACH_FAMILY)
def test_a_format_1_run_of_each_family_opens_with_its_models(name):
    unpack("families.tar.xz")
    run = toys.load(name)
    assert run.metrics == json.loads(Path(name, "results.json").read_bytes())["metrics"]
    jobs = [folder.name for folder in Path(name, "checkpoints").iterdir()]
    assert all(jax.tree.leaves(run.model(job)) for job in jobs)
    # After a few small steps, each weight is still near the one that today's code starts it at.
    first = run.trained()
    found, start = (ravel_pytree(model)[0] for model in (first.model, first.untrained))
    assert 0 < np.linalg.norm(found - start) < 0.5 * np.linalg.norm(start)
    assert run.figure().axes
