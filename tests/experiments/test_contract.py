"""What every experiment must do. A new package in experiments/ is tested here unasked."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractMesh

import toys
from scripts.pin import is_vouched_for
from toys.runs.judging.verdicts import compare, judge
from toys.runs.loading.catalog import built_in
from toys.runs.loading.request import make_request
from toys.runs.runner import plan_for
from toys.runs.settings import as_stored, fields, flatten
from toys.training.devices import Layout

FIGURES = Path(__file__).resolve().parents[2] / "figures"
every_experiment = pytest.mark.parametrize("name", built_in())
every_shipped_run = pytest.mark.parametrize(
    "run", sorted(p.parent.relative_to(FIGURES).as_posix() for p in FIGURES.rglob("results.json"))
)


@every_experiment
def test_every_sharded_training_step_lowers_for_accelerators(name):
    layout = Layout(True, AbstractMesh((2, 2), ("member", "batch")))  # two seeds on four devices
    plan = plan_for(make_request(name, preset="smoke"))
    for job in plan.jobs:
        program = plan.program(job)
        state, inputs = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(
                (2, *leaf.shape), leaf.dtype, sharding=layout.of_members
            ),
            (program.state, program.inputs),
        )
        chunk = program.compiled(layout).chunk
        traced = chunk.trace(state, inputs, jnp.int32(0))
        for platform in ("cuda", "tpu"):
            text = traced.lower(lowering_platforms=(platform,)).as_text()
            assert "mhlo.num_partitions = 4" in text
            assert "lapack" not in text
            assert "f64" not in text


@every_experiment
def test_declarations_are_complete(name):
    experiment = built_in()[name]
    assert {"smoke", "quick", "paper"} <= set(experiment.presets)
    assert not experiment.presets["paper"].changes
    assert all(declared.description for _, declared, _ in fields(experiment.settings("quick")))
    assert (FIGURES / name / "results.json").exists()
    assert (FIGURES.parent / "docs/papers" / f"{name}.md").exists()
    for preset in experiment.presets:
        ids = [claim.id for claim in experiment.claims(experiment.settings(preset))]
        assert 0 < len(ids) == len(set(ids))


@every_experiment
def test_a_paper_has_one_main_claim_with_a_figure_and_enough_seeds(name):
    experiment, main = built_in()[name], toys.describe(name)["headline"]
    counts = {
        preset: [c.kind for c in experiment.claims(experiment.settings(preset))].count("headline")
        for preset in experiment.presets
    }
    assert counts[main["preset"]] == max(counts.values()) == 1
    run = toys.load(f"{name}/{main['preset'] if main['minutes'] else 'quick'}")
    assert (run.folder / f"{main['figure']}.png").exists()
    few = experiment.family in ("othello", "maze")
    assert len(run.seeds) >= (4 if few else 6)
    surnames = tuple(each.partition(",")[0] for each in experiment.paper.full_names.split(" and "))
    cited = experiment.paper.authors
    assert surnames == cited or (*surnames[: len(cited) - 1], "others") == cited


@every_shipped_run
def test_a_shipped_run_was_measured_by_code_that_gives_the_pinned_numbers(run):
    assert is_vouched_for(toys.load(run)), f"Run: make figures ONLY={run}"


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
    experiment = shipped.source
    claims = experiment.claims(experiment.full_settings(shipped.settings))
    declared = [*experiment.published, *(claim.control[1] for claim in claims if claim.control)]
    bounds = {metric.name: metric.bounds for metric in declared}
    for each in (*shipped.comparisons, *(c.control for c in shipped.claims if c.control)):
        low, high = bounds[each.metric]
        values = [value for value in each.values if value is not None]
        assert all(low - 1e-5 <= value <= high + 1e-5 for value in values), each.metric
        assert not each.interval or low <= each.interval[0] <= each.interval[1] <= high


def test_listing_papers_and_refusing_a_setting_do_not_wait_for_jax():
    program = """
import sys, pytest, toys
for each in toys.experiments():
    with pytest.raises(toys.InputError):
        toys.run(each["name"], {"no.such": 1})
print(sorted({"jax", "matplotlib", "sklearn"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def rounded(stored):
    """The last digits of an interval vary with the machine."""
    return [
        json.loads(s.model_dump_json(), parse_float=lambda x: round(float(x), 7)) for s in stored
    ]


# Each cell of these grids compiles a network of its own.
SMALLER_GRIDS = {
    "data-diversity": {"world.values": 3, "sweep.volumes": (7500, 30_000)},
    "linear-orthogonal": {"world.values": (3,) * 6, "free.concepts": 3, "free.values": 6},
    "ideal-words": {"world.values": 5, "text.dependences": 1.0},
    "subliminal": {"world.file": ""},
}


@pytest.mark.slow
@every_experiment
def test_two_steps_of_the_paper_preset_reach_the_figures(name, check_figures):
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
