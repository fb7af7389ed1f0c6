from itertools import product
from pathlib import Path

import jax
import numpy as np
import pytest

import toys
from toys.runs.loading.catalog import built_in, find
from toys.runs.loading.request import make_request
from toys.runs.runner import plan_for

SMOKE = {"preset": "smoke", "seeds": 1, "workers": 0, "progress": False}


@pytest.fixture
def toy():
    return toys.new("toy.py")[0]


def identities(experiment):
    plan = plan_for(make_request(experiment, preset="smoke"))
    return {job: plan.identity(job, 0) for job in plan.jobs}


def test_the_new_worlds_beliefs_are_those_of_summing_over_every_path(toy):
    source = find(toy)
    drawn = source.module.sample(source.module.Settings(), None, jax.random.key(0), 4)
    for tokens, beliefs in zip(np.asarray(drawn["tokens"]), drawn["beliefs"], strict=True):
        mass = np.zeros(3)
        for path in map(np.array, product(range(3), repeat=5)):
            moves = np.where(path[1:] == path[:-1], 0.9, 0.05)
            mass[path[-1]] += moves.prod() * np.where(path == tokens[:5], 0.7, 0.15).prod()
        np.testing.assert_allclose(beliefs[4], mass / mass.sum(), atol=1e-5)


def test_editing_the_world_retrains_and_editing_the_plot_does_not(toy, rewrite):
    before = identities(toy)
    rewrite(toy, '"Network"', '"Model"')
    assert identities(toy) == before
    rewrite(toy, "from_states(move, emit)", "from_states(emit, move)")
    assert identities(toy) != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "tokens[:, :-1]), tokens[:, 1:])",
            "tokens[:, :-1]), tokens)",
            r"(?s)in next_token_loss.*\(64, 16\)",
        ),
        (
            "from_states(move, emit)",
            "from_states(move[:2], emit)",
            r"(?s)line \d+, in world.*shape",
        ),
        ("model(tokens[:, :-1])", "model(tokens[:, :-1] + 1)", "from 0 to 2"),
        ("]), tokens[:, 1:])", "]), tokens[:, 1:] - 1)", "from 0 to 2"),
        ('Metric("r2",', 'Metric("r3",', "trained/r3.*trained/r2"),
        ('seen["beliefs"]).score', 'seen["beliefs"][1:]).score', "999"),
        (
            "        return kit.cross",
            "        int(tokens[0, 0])\n        return kit.cross",
            "traced by JAX",
        ),
        ("def measure(s, trained, key):", "def measure(s, trained, key)", r"toy.py, line \d+"),
    ],
)
def test_a_mistake_gets_a_short_message(toy, rewrite, old, new, message):
    rewrite(toy, old, new)
    with pytest.raises(toys.InputError, match=message) as caught:
        toys.run(toy, **SMOKE)
    assert len(str(caught.value).splitlines()) <= 5


def test_a_mistake_in_a_worker_has_no_traceback(line, rewrite, toys_command):
    rewrite(line, 'line.history["loss"]', 'line.history["loss"].reshape(7, 7)')
    done = toys_command("run", line, "--preset", "smoke", "--workers", 1)
    assert done.returncode == 2
    assert "in measure" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("name", built_in())
def test_a_copy_has_the_originals_settings_and_claims(name):
    copy, *_ = written = toys.new("my copy.py", based_on=name)
    assert not any("toys_experiments" in path.read_text("utf-8") for path in written)
    ours, theirs = toys.describe(copy), toys.describe(name)
    assert ours["settings"] == theirs["settings"]
    assert [c["rule"] for c in ours["claims"]] == [c["rule"] for c in theirs["claims"]]
    assert callable(find(copy).module.measure)


def test_a_copy_trains_the_same_models_until_a_shared_module_is_edited(rewrite):
    copy, *_ = toys.new("mine.py", based_on="maze-structure")
    original = identities("maze-structure")
    assert identities(copy) == original
    rewrite(Path("mine_parts/network.py"), "return cross_entropy(", "return 2 * cross_entropy(")
    assert identities(copy) != original


def test_claims_are_those_of_the_whole_module_with_its_side_effects(line, rewrite):
    registry = """
RULES = [Rule("slope", above=2.5)]


@lambda function: RULES.append(function())
def named_nowhere():
    return Rule("slope", below=0)


def claims(s):
    yield Claim("every-rule", "Every registered rule is met.", RULES)
"""
    rewrite(line, "\ndef claims(s):\n", registry)
    assert toys.describe(line)["claims"][0]["rule"] == "slope > 2.5 and slope < 0"
    assert toys.run(line, workers=0, progress=False).claims[0].verdict == "fails"


def test_the_new_file_is_short_and_is_not_taken_for_a_paper(toy, line):
    assert len(toy.read_text("utf-8").splitlines()) <= 60
    assert {make_request(toy).scale, make_request(line, preset="paper").scale} == {"custom"}


GRU = """
from toys import kit
BASED_ON = "othello-linear"
def network(s, key):
    return kit.RecurrentNetwork(13, s.model.width, layers=2, key=key)
"""


def test_a_papers_network_is_replaced_in_the_network_and_its_control():
    Path("gru.py").write_text(GRU)
    request = make_request("gru.py", preset="smoke")
    plan = plan_for(request)
    assert {type(plan.program(job).model).__name__ for job in ("network", "untrained")} == {
        "RecurrentNetwork"
    }
    assert (request.scale, request.experiment.published) == ("modified", {})
    assert request.experiment.departures[0] == "gru.py replaces `network`."


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("layers=2", "layers=1", "model.layers and model.width ask"),
        ("13", "12", r"'logits': \(11, 13\)"),
        ("def network", "def world", "defines world, which othello-linear would not train with"),
        ("othello-linear", "onion", "defines network, which onion would not train with"),
        ("def network", "def netwrok", "changes nothing in othello-linear. Define network or"),
        ("othello-linear", "othello-liner", "Did you mean 'othello-linear'"),
    ],
)
def test_a_replacement_that_does_not_fit_is_refused_before_training(old, new, message):
    Path("gru.py").write_text(GRU.replace(old, new))
    with pytest.raises(toys.InputError, match=message):
        toys.run("gru.py", **SMOKE)


def test_a_papers_world_draws_from_a_users_distribution():
    class FirstIsOn:
        BASED_ON = "origins-linear"

        def distribution(s, concepts, seed):
            return np.indices((2,) * concepts)[0] / 2 ** (concepts - 1)

    plan = plan_for(make_request(FirstIsOn, preset="smoke"))
    _, tokens = plan.data("sgd-3", 0).sample(jax.random.key(0), 200)
    assert set(tokens.tolist()) == {1, 3, 5, 7}
    FirstIsOn.distribution = lambda s, concepts, seed: np.ones((2,) * concepts)
    with pytest.raises(toys.InputError, match="the sum 8"):
        plan_for(make_request(FirstIsOn, preset="smoke")).data("sgd-3", 0)


def test_new_overwrites_nothing(toy):
    toy.write_text("mine")
    with pytest.raises(toys.InputError, match="already exists"):
        toys.new(toy)
    assert toy.read_text() == "mine"


def test_a_loaded_run_gives_each_seeds_model(line):
    toys.run(line, out="run", workers=0, progress=False)
    results = toys.load("run", experiment=line)
    assert [float(results.model("double", seed)) for seed in (0, 1, 2)] == list(results["double"])
    with pytest.raises(toys.InputError, match="no finished seed 9"):
        results.model(seed=9)
    with pytest.raises(toys.InputError, match="--experiment"):
        toys.load("run").model()
