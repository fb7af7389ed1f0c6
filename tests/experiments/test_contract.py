"""What every experiment must do. A new module in experiments/ is tested here unasked."""

import csv
import json
from fnmatch import fnmatchcase
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import toys
from toys.runs.judging.verdicts import compare, judge
from toys.runs.loading.catalog import built_in
from toys.runs.loading.request import make_request
from toys.runs.runner import plan_for
from toys.runs.settings import as_stored, fields, flatten

FIGURES = Path(__file__).resolve().parents[2] / "figures"
every_experiment = pytest.mark.parametrize("name", built_in())
every_shipped_run = pytest.mark.parametrize(
    "run", sorted(p.parent.relative_to(FIGURES).as_posix() for p in FIGURES.rglob("results.json"))
)


def check_figures(folder, suffixes, column="y"):
    pictures = list(folder.glob("*.png"))
    assert pictures
    for picture in pictures:
        assert all(picture.with_suffix(suffix).stat().st_size for suffix in suffixes)
        assert "seed" in picture.with_suffix(".txt").read_text(encoding="utf-8").lower()
        with picture.with_suffix(".csv").open(encoding="utf-8") as file:
            assert any(row[column] for row in csv.DictReader(file))


@pytest.mark.long
@every_experiment
def test_smoke_runs_through_to_its_figures(name, toys_command):
    done = toys_command("run", name, "--preset", "smoke", "--out", "run")
    assert done.returncode == 0, done.stderr
    stored = json.loads(Path("run/results.json").read_bytes(), parse_constant=pytest.fail)
    assert {claim["verdict"] for claim in stored["claims"]} == {"inconclusive"}
    assert all(len(values) == len(stored["seeds"]) for values in stored["metrics"].values())
    # Some values need a network that works: maze edits are scored on mazes that it solves.
    check_figures(Path("run/figures"), [".pdf"], "series")
    assert not any(b"/Type3" in pdf.read_bytes() for pdf in Path("run/figures").glob("*.pdf"))


@every_experiment
def test_every_training_step_lowers_for_accelerators(name):
    plan = plan_for(make_request(name, preset="smoke"))
    for job in plan.jobs:
        program = plan.program(job)
        state, inputs = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((2, *leaf.shape), leaf.dtype),
            (program.state, program.inputs),
        )
        for platform in ("cuda", "tpu"):
            traced = program.stacked.chunk.trace(state, inputs, jnp.int32(0))
            text = traced.lower(lowering_platforms=(platform,)).as_text()
            assert "lapack" not in text
            assert "f64" not in text


@every_experiment
def test_declarations_are_complete(name):
    experiment = built_in()[name]
    assert {"smoke", "quick", "paper"} <= set(experiment.presets)
    assert not experiment.presets["paper"].changes
    assert all(declared.description for _, declared, _ in fields(experiment.settings("quick")))
    assert (FIGURES / name / "results.json").exists()
    assert (FIGURES.parent / "docs" / f"{name}.md").exists()
    for preset in experiment.presets:
        ids = [claim.id for claim in experiment.claims(experiment.settings(preset))]
        assert 0 < len(ids) == len(set(ids))


@every_shipped_run
def test_a_shipped_run_is_of_todays_preset_and_rules(run):
    name, _, preset = run.partition("/")
    request, shipped = make_request(name, preset=preset or "quick"), toys.load(FIGURES / run)
    assert as_stored(request.experiment.defaults, shipped.settings) == request.settings
    assert shipped.seeds == list(request.seeds)
    assert (shipped.scale, shipped.departures) == (request.scale, request.experiment.departures)
    published, bounds = request.experiment.published, request.experiment.bounds
    comparisons = compare(published, shipped.metrics, request.differences, bounds)
    claims = request.experiment.claims(request.settings)
    judged = (judge(c, shipped.metrics, comparisons=comparisons, bounds=bounds) for c in claims)
    today = [*comparisons, *judged]
    assert rounded(today) == rounded([*shipped.comparisons, *shipped.claims])


@every_shipped_run
def test_every_published_or_control_value_has_bounds_that_hold_it(run):
    shipped = toys.load(FIGURES / run)
    bounds = shipped.source.bounds
    for each in (*shipped.comparisons, *(c.control for c in shipped.claims if c.control)):
        low, high = next(b for name, b in bounds.items() if fnmatchcase(each.metric, name))
        assert all(low - 1e-5 <= value <= high + 1e-5 for value in each.values if value), (
            each.metric
        )
        assert not each.interval or low <= each.interval[0] <= each.interval[1] <= high


def rounded(stored):
    """The last digits of an interval vary with the machine."""
    return [
        json.loads(s.model_dump_json(), parse_float=lambda x: round(float(x), 7)) for s in stored
    ]


@pytest.mark.long
@every_shipped_run
def test_a_shipped_run_redraws_to_its_own_data(run, tmp_path):
    check_figures(FIGURES / run, [])
    written = toys.plot(FIGURES / run, out=tmp_path, formats=["png"])
    assert {p.name for p in written if p.suffix == ".png"} == {
        p.name for p in (FIGURES / run).glob("*.png")
    }
    for path in written:
        if path.suffix != ".png":
            assert path.read_bytes() == (FIGURES / run / path.name).read_bytes()


# Each cell of these grids compiles a network of its own.
SMALLER_GRIDS = {
    "data-diversity": {"world.values": 3, "sweep.volumes": (7500, 30_000)},
    "linear-orthogonal": {"world.values": (3,) * 6, "free.concepts": 3, "free.values": 6},
    "ideal-words": {"world.values": 5, "text.dependences": 1.0},
}


@pytest.mark.slow
@every_experiment
def test_two_steps_of_the_paper_preset_reach_the_figures(name):
    settings = flatten(built_in()[name].settings("paper"))
    two_steps = {key: 2 for key in settings if key.endswith(".steps")}
    # The models keep their size, but a CPU cannot afford an accelerator's batches and test sets.
    amounts = (".batch_size", ".test_size", "games", "mazes", "_images", "_scenes", ".map_steps")
    two_steps |= {
        k: min(v, 100 if "test" in k else 16) for k, v in settings.items() if k.endswith(amounts)
    }
    two_steps |= SMALLER_GRIDS.get(name, {})
    results = toys.run(name, two_steps, preset="paper", seeds=1, progress=False)
    check_figures(results.folder / "figures", [".pdf"], "series")
