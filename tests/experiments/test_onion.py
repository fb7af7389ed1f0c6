import pytest

import toys

SMALL = {
    "task.symbols": 10,
    "task.min_length": 4,
    "task.max_length": 4,
    "task.train_size": 5000,
    "task.test_size": 500,
    "model.width": 16,
    "no_feedback.edits": [],
    **{f"{section}.steps": 1000 for section in ("das", "onion", "probe")},
}


@pytest.mark.long
@pytest.mark.optimised
def test_untrained_networks_pass_no_claim_though_the_analyses_train():
    untrained = {"train.steps": 0, "compare.train.steps": 0, "compare.widths": 32}
    results = toys.run("onion", SMALL | untrained, seeds=3, workers=1, progress=False)
    assert results["planted/worst-linear"].min() > 0.9
    verdicts = {claim.id: claim.verdict for claim in results.claims}
    # Linear edits do fail here, but on a network that cannot copy, and that shows nothing.
    assert verdicts.pop("linear-does-not") == "inconclusive"
    assert list(verdicts.values()) == ["fails"] * 5
    met = [rule for claim in results.claims for rule in claim.rules if rule.verdict == "holds"]
    assert all(rule.above is None for rule in met)  # those that ask for something not to work


@pytest.mark.slow
def test_an_lstm_learns_to_reverse_after_a_delay():
    variant = {"model.cell": "lstm", "task.order": "reversed", "task.delay": 2, "model.width": 32}
    variant["task.min_length"] = 2
    changes = SMALL | variant | {"train.steps": 3000, "compare.widths": []}
    results = toys.run("onion", changes, seeds=1, progress=False)
    assert results["width-32/task"] > 0.9
    assert results["width-32/probe-gru"] > 0.5
    assert results["planted/worst-linear"] > 0.9
    assert results["width-32/write-gate"].shape == (1, 32, 3 + 2 + 3)
