"""What later releases owe to this one. Never remake format-1/, and only ever add to public.txt."""

import ast
import importlib
import inspect
import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer

import toys
from toys.cli.main import app
from toys.runs.loading.catalog import built_in
from toys.runs.loading.request import make_request
from toys.runs.settings import flatten

HERE = Path(__file__).parent
FORMAT_1 = HERE / "format-1"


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


def documented_imports():
    """What the guides and the file from `toys new` import."""
    template = HERE.parent / "toys/runs/hidden_chain.py.txt"
    for page in (template, *HERE.parent.glob("docs/*.md"), *HERE.parent.glob("docs/*.ipynb")):
        for line in re.findall(r"from toys\.[\w.]+ import [\w, ]+", page.read_text("utf-8")):
            statement = ast.parse(line).body[0]
            yield from ((statement.module, each.name) for each in statement.names)


def public_surface():
    for module, name in {*(("toys", name) for name in toys.__all__), *documented_imports()}:
        found = getattr(importlib.import_module(module), name)
        if not hasattr(found, "model_fields"):
            yield from parameters(f"{module}.{name}", found)
        elif module != "toys":
            yield from (f"{module}.{name} {field}".strip() for field in ("", *found.model_fields))
    for kind in (toys.Results, toys.Sweep):
        yield from (f"{kind.__name__}.{field}" for field in kind.model_fields)
        for name in vars(kind).keys() - {"model_config", "model_post_init", "attach", "write"}:
            if not name.startswith("_"):
                yield from parameters(f"{kind.__name__}.{name}", getattr(kind, name))
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"toys {name} {flag}" for each in command.params for flag in each.opts)
    for name, experiment in built_in().items():
        yield from (f"{name} --preset {preset}" for preset in experiment.presets)
        yield from (f"{name} {key}=" for key in flatten(experiment.defaults))


def test_public_names_flags_and_settings_are_pinned():
    pinned, today = (
        set((HERE / "public.txt").read_text("utf-8").splitlines()),
        set(public_surface()),
    )
    assert sorted(pinned - today) == [], "Programs may rely on these. Bring them back."
    new = sorted(today - pinned)
    assert not new, "\n".join(["If these are meant to be public, add them to public.txt:", *new])
