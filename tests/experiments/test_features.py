import numpy as np
import pytest
from scipy.linalg import block_diag

import toys
from toys.analysis.geometry.circles import on_circle
from toys.models.pretrained.hugging_face import Pretrained
from toys.worlds.features.sparse_features import PARENTS
from toys_experiments.features.circular_features.phrases import CYCLES
from toys_experiments.features.matching_pursuit import method as matching_pursuit
from toys_experiments.features.superposition import method as superposition
from toys_experiments.features.superposition.theory import boundary


@pytest.mark.parametrize("sides", [2, 3, 5])
def test_a_regular_polygons_features_share_its_dimensions(sides):
    weights = 1.1 * on_circle(np.arange(sides) / sides + 0.3).T
    wanted = 0.5 if sides == 2 else 2 / sides
    assert superposition.dimensionality(np.pad(weights, (0, 1))) == pytest.approx(
        [wanted] * sides + [0]
    )


def test_a_fraction_counts_only_for_features_that_form_its_polytope():
    weights = block_diag([[1, -1]], on_circle(np.arange(5) / 5).T, on_circle(np.arange(3) / 3).T)
    found = superposition.geometry(weights[None], np.array([0.3]))
    assert [found[name] for name in superposition.SHAPES] == [0.2, 0.5, 0.3]
    square = superposition.geometry(on_circle(np.arange(4) / 8).T[None], np.array([0.3]))
    assert (square["shares"], square["pairs"]) == (pytest.approx(0.5), 0)


def test_a_polytope_counts_whole_or_not_at_all():
    bent = on_circle(np.array([0, 1, 2, 3, 4.12]) / 5).T
    found = superposition.geometry(bent[None], np.array([0.3]))
    assert 0 < np.sum(abs(found["shares"] - 0.4) < superposition.NEAR) < 5
    assert found["pentagons"] == 0


def test_a_pentagon_needs_equal_angles_and_five_stored_features():
    regular = on_circle(np.array([0, 2, 4, 1, 3]) / 5 + 0.3).T
    uneven = on_circle(np.array([0, 2, 4, 1, 3.2]) / 5).T
    found = superposition.is_pentagon(np.array([regular, uneven, regular * [1, 1, 1, 1, 0.1]]))
    assert found.tolist() == [True, False, False]


def test_the_phase_boundary_is_where_the_two_costs_meet():
    second = np.geomspace(0.1, 10, 7)
    p = boundary(second)
    assert (1 + second) * p**2 / 6 == pytest.approx(np.minimum(second, 1) * (p / 3 - p**2 / 4))


def test_planted_absorption_is_measured_through_any_order_of_latents():
    random, true = np.random.default_rng(0), np.eye(20)
    atoms = np.where(PARENTS[:, None] < 0, true, 0.8 * true + 0.6 * true[PARENTS])
    features, order = (
        random.random((500, 20)) * (random.random((500, 20)) < 0.1),
        random.permutation(20),
    )
    latents = matching_pursuit.matched(7 * features[:, order], features)
    assert matching_pursuit.against_truth(atoms[order][latents], true)[
        "absorption"
    ] == pytest.approx(0.6)


def test_a_language_model_is_read_at_each_prompts_own_last_word():
    import tokenizers
    import torch
    import transformers as hf

    words = ["other", *" ".join(CYCLES.values()).split()]
    reader = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: i for i, w in enumerate(words)}, "other")
    )
    reader.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    torch.manual_seed(0)
    model = hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=20, n_embd=24, n_layer=2)).eval()
    model.transformer.wte.weight.data[8:, :2] = torch.tensor(on_circle(np.arange(12) / 12))
    model.save_pretrained("model")
    hf.PreTrainedTokenizerFast(tokenizer_object=reader, unk_token="other").save_pretrained("model")

    alone = model(torch.tensor([[0, 1]]), output_hidden_states=True).hidden_states[1][0, -1]
    padded = Pretrained("model").last_states(["on Monday", "it was early in May"], 1)[0]
    np.testing.assert_allclose(padded, alone.detach(), atol=1e-5)
    results = toys.run(
        "circular-features", {"language.name": "model", "language.block": 1}, seeds=3, workers=0
    )
    assert [claim.verdict == "holds" for claim in results.claims] == [False, True]
    with pytest.raises(toys.InputError, match="no block 7"):
        toys.run("circular-features", {"language.name": "model"}, seeds=1, workers=0)


def test_points_that_would_not_fit_in_memory_are_refused_before_they_are_drawn():
    with pytest.raises(toys.InputError, match=r"world\.points times world\.width"):
        toys.estimate("concept-erasure", {"world.points": 1e6, "world.width": 1024})
