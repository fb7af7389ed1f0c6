"""One smoke run of each paper checks its wiring, its pinned numbers and its rules on a null.

Its networks take at most four steps, so they have learned nothing.
"""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import jax
import numpy as np
import pytest

import toys
from scripts.pin import PINNED, changed_metrics, record_of
from toys.models.sites import observe
from toys.runs.judging.verdicts import judge
from toys.runs.loading.catalog import built_in
from toys.training.program import Stream, stream_key
from toys.worlds.othello.boards import swapped_for_white
from toys_experiments.maze.mazes import SHOWN, draw

# Theorems, closed forms, and claims about a control.
CLAIMS_THAT_NEED_NO_LEARNING = {
    "circular-features": ["separability", "mixture"],
    "concept-erasure": ["leace-erases", "leace-changes-least", "nonlinear-remains", "isotropy"],
    "concept-geometry": ["invariant", "inclusion-alone"],
    "data-diversity": ["proposition"],
    "kalman-states": ["optimum-finds-the-size"],
    "linear-orthogonal": ["stable", "unstable"],
}
# Rules that are met without learning. Their claims rest on other rules, or on a precondition.
RULES_THAT_NEED_NO_LEARNING = {
    "circular-features": ["*signed/separability > 1"],
    "data-diversity": ["*/unseen - */unseen < 0.1"],
    "ideal-words": ["trained/nearer > 0.05", "dependence-0/r2 > 0.9"],
    "matching-pursuit": ["*-relu/absorption > 0.3", "*-relu/absorption - *-pursuit/absorption *"],
    "onion": ["* < 0.5"],
    "othello-tpr": ["bilinear/neighbours > 0.3"],
    "repeat-after-me": ["hard-alibi/doubled - hard-alibi/letter < 0.2"],
    "subliminal": ["other-spare/accuracy - other-start/accuracy < 0.1"],
    "superposition": ["relu/0.001 > 7.5"],
    "topic-structure": ["*/attention-share < 0.01"],
    "tree-filtering": ["*/next-kl - */kl > 0.005"],
    "truth-encoding": [
        "toy-shared/recall/*",
        "* - toy-shared/recall/log2-step *",
        "*/normed < 0.65",
    ],
}
# The last learns its blocks in four steps, and the others train nothing.
OTHER_NULLS = {
    "linear-memory": {"model.units": 1},
    "own-latents": {"analysis.most": 0.02},
    "symmetry-geometry": {"world.noise": 10, "corpus.pairs": 10},
    "topic-structure": {"train.steps": 0},
}


def check_wiring(results, check_figures):
    stored = json.loads(Path("run/results.json").read_bytes(), parse_constant=pytest.fail)
    assert {claim["verdict"] for claim in stored["claims"]} == {"inconclusive"}
    assert all(len(values) == 3 for values in stored["metrics"].values())
    # Some values need a network that works: maze edits are scored on mazes that it solves.
    check_figures(Path("run/figures"), [".pdf"], "series")
    assert not any(b"/Type3" in pdf.read_bytes() for pdf in Path("run/figures").glob("*.pdf"))
    assert all(len(values) for values in results.sample(5).values())


def check_pinned(results):
    """Old run folders open through these names. For a deliberate change, use scripts/pin.py."""
    found = record_of(results.folder)
    pinned = json.loads((PINNED / f"{results.experiment}.json").read_bytes())
    assert (found["jobs"], found["arrays"]) == (pinned["jobs"], pinned["arrays"])
    assert list(found["metrics"]) == list(pinned["metrics"])
    assert changed_metrics(found, pinned) == []


def check_null(results):
    """A claim whose precondition is unmet is inconclusive anyway, so each rule is looked at."""
    name, experiment = results.experiment, results.source
    allowed = RULES_THAT_NEED_NO_LEARNING.get(name, ())
    for claim in experiment.claims(experiment.full_settings(results.settings)):
        if claim.id in CLAIMS_THAT_NEED_NO_LEARNING.get(name, ()):
            continue
        judged = judge(claim, results.metrics)
        assert judged.verdict != "holds", claim.id
        met = [each.rule for each in judged.rules if each.verdict == "holds"]
        assert [rule for rule in met if not any(fnmatchcase(rule, each) for each in allowed)] == []


def check_othello_probe(results):
    """A user's probe reads the game that the run stored as the run's own probe did."""
    world, played = results.world, results["game/played"][0]
    tokens = 1 + np.searchsorted(world.token_squares, played[played >= 0])
    reading = results.probe("mine").read(results.model(), tokens)[0]
    black_to_move = world.replay(tokens[None]).after.black_to_move[0]
    decoded = swapped_for_white(reading.argmax(-1), black_to_move)
    assert np.mean(decoded == results["game/decoded"][0, : len(tokens)]) > 0.99


def check_tensor_probe(results):
    model, tokens, probe = results.model(), results.sample(2)["tokens"], results.probe("bilinear")
    x = observe(model, tokens, read=probe.site)[1][probe.site]
    along = np.einsum("gtw,scw->gtsc", x, probe.directions)
    assert probe.site == f"blocks.{results.settings['factors.layer']}.hook_resid_post"
    assert np.mean(probe.read(model, tokens).argmax(-1) == along.argmax(-1)) > 0.99


def check_maze_probe(results):
    key = jax.random.split(stream_key(0, Stream.MEASURE))[0]
    prompts = draw(results.world, key, "test", SHOWN).prompts
    reading = results.probe("rotary/walls").read(results.model(), prompts)
    np.testing.assert_allclose(reading[:, -1, :, 1], results["rotary/walls/decoded"][0], atol=0.05)


PROBES = {
    "othello-linear": check_othello_probe,
    "othello-tpr": check_tensor_probe,
    "maze-structure": check_maze_probe,
}


@pytest.mark.long
@pytest.mark.parametrize("name", built_in())
def test_a_smoke_run(name, toys_command, check_figures):
    done = toys_command("run", name, "--preset=smoke", "--seeds=3", "--workers=1", "--out=run")
    assert done.returncode == 0, done.stderr
    results = toys.load("run")
    check_wiring(results, check_figures)
    check_pinned(results)
    if name in PROBES:
        PROBES[name](results)
    if name in OTHER_NULLS:
        results = toys.run(name, OTHER_NULLS[name], preset="smoke", seeds=3, progress=False)
    check_null(results)
