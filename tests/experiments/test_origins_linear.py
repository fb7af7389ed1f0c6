import numpy as np
import pytest

import toys


@pytest.mark.optimised
def test_three_concepts_are_learned_to_the_floor():
    small = {"world.concepts": 3, "train.steps": 20_000}
    results = toys.run("origins-linear", small, seeds=3, first_seed=2000, workers=1, progress=False)
    assert results["sgd-3/shared"].min() > 0.8
    excess = results["sgd-3/excess_loss"]
    assert ((excess > 0) & (excess < 0.1)).all()
    # The sampled loss and the enumerated one are computed by unrelated code.
    sampled = results["sgd-3/curve/loss"][:, -10:].mean(1)
    np.testing.assert_allclose(sampled, results["sgd-3/floor"] + excess, atol=0.01)


@pytest.mark.long
def test_untrained_tables_fail_every_claim():
    sizes = {"world.concepts": 5, "adam.concepts": 5, "masks.concepts": 5, "missing.concepts": 5}
    sizes |= {"masks.pools": 20, "narrow.fewer": 1}
    untrained = {f"{section}.steps": 0 for section in ("train", "adam", "masks", "missing")}
    results = toys.run(
        "origins-linear", sizes | untrained, preset="paper", seeds=4, workers=1, progress=False
    )
    assert len(results.claims) == 10
    assert {claim.verdict for claim in results.claims} == {"fails"}
    met = [rule.rule for claim in results.claims for rule in claim.rules if rule.verdict == "holds"]
    assert set(met) <= {"sgd-5/crosstalk < 0.1"}  # random directions are nearly orthogonal too
