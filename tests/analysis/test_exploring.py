"""Patching, ablation, attribution and the export, against weights, loops and TransformerLens."""

from dataclasses import replace
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from toys import InputError, explore, kit
from toys.models.pretrained.gpt_files import from_tensors

SHAPE = kit.Architecture(vocabulary=7, context=4, layers=2, width=12, heads=3, mlp_width=8)
CLEAN, CORRUPT = np.array([[1, 2, 3, 4], [6, 5, 4, 3]]), np.array([[1, 5, 3, 4], [6, 0, 4, 3]])


def transformer(**changes):
    """With every parameter random, since a new one's biases are zero and its gains one."""
    shapes = jax.eval_shape(
        lambda: kit.Transformer(replace(SHAPE, **changes), key=jax.random.key(0))
    )
    random = np.random.default_rng(0)
    return jax.tree.map(lambda x: jnp.asarray(random.normal(0, 0.5, x.shape), x.dtype), shapes)


def metric(logits):
    return (logits[:, -1, 2] - logits[:, -1, 5]).mean()


@pytest.fixture(scope="module")
def model():
    return transformer()


@pytest.mark.parametrize(
    ("site", "by", "place"),
    [
        ("*.hook_mlp_out", "layer", lambda _: np.s_[:]),
        ("*.hook_resid_pre", "position", lambda i: np.s_[:, i]),
        ("*.hook_z", "head", lambda i: np.s_[:, :, i]),
        ("*.hook_pattern", "head", lambda i: np.s_[:, i]),
        ("*.hook_pattern", "position", lambda i: np.s_[:, :, i]),
    ],
)
def test_a_grid_of_patches_is_that_of_patching_each_cell_alone(model, site, by, place):
    found = explore.patch(model, CLEAN, CORRUPT, site, metric, by=by)
    clean, corrupt = (explore.observe(model, each, read=site)[1] for each in (CLEAN, CORRUPT))
    values = found.values.reshape(2, -1)
    for (row, name), column in product(enumerate(found.sites), range(values.shape[1])):
        mixed = corrupt[name].at[place(column)].set(clean[name][place(column)])
        expected = metric(explore.observe(model, CORRUPT, edit={name: mixed})[0])
        assert values[row, column] == pytest.approx(float(expected), abs=1e-5)


def test_patching_a_recurrent_state_restores_all_from_the_changed_token_on():
    gru = kit.RecurrentNetwork(7, 8, key=jax.random.key(0))
    found = explore.patch(gru, (CLEAN,), (CORRUPT,), "blocks.0.*.state", metric)
    np.testing.assert_allclose(found.recovered, [0, 1, 1, 1], atol=1e-3)


def test_ablating_a_head_is_zeroing_its_output_weights(model):
    without = jax.tree.map(lambda leaf: leaf, model)
    weight = without.blocks[1].attn.outward.weight
    weight[...] = weight[...].at[8:].set(0)
    for site in ("hook_z", "hook_pattern", "hook_result"):
        edit = explore.ablation(f"blocks.1.attn.{site}", head=-1)
        ablated, _ = explore.observe(model, CLEAN, edit=edit)
        np.testing.assert_allclose(ablated, without(CLEAN), atol=1e-5)


def test_ablations_of_one_site_add_up(model):
    joined = {}
    for head in (0, 2):
        joined |= explore.ablation("blocks.1.attn.hook_z", head=head)
    both = explore.ablation("blocks.1.attn.hook_z", head=[0, 2])
    found, expected = (explore.observe(model, CLEAN, edit=edit)[0] for edit in (joined, both))
    np.testing.assert_array_equal(found, expected)


def test_a_mean_ablation_changes_only_its_positions(model):
    edit = explore.ablation("hook_embed", "mean", position=[1, 2])
    read = explore.observe(model, CLEAN, read="hook_embed", edit=edit)[1]["hook_embed"]
    expected = np.array(model.W_E[CLEAN])
    expected[:, 1:3] = expected[:, 1:3].mean(0)
    np.testing.assert_allclose(read, expected, atol=1e-6)


def test_the_logit_lens_gives_the_logits_of_a_shallower_model(model):
    shallow = jax.tree.map(lambda leaf: leaf, model)
    del shallow.blocks[1]
    expected = np.stack([shallow(CLEAN), model(CLEAN)])
    np.testing.assert_allclose(explore.logit_lens(model, CLEAN), expected, atol=1e-5)
    for site in ("blocks.0.hook_resid_post", "blocks.*.hook_resid_pre"):
        found = explore.logit_lens(model, CLEAN, site=site)[-1]
        np.testing.assert_allclose(found, shallow(CLEAN), atol=1e-5)


@pytest.mark.parametrize(
    "changes", [{}, {"norm": "rms", "positions": "rotary"}, {"norm": "none"}, {"logit_cap": 1.5}]
)
def test_direct_attributions_sum_to_the_logits(changes):
    model = transformer(**changes)
    parts = explore.direct_attribution(model, CLEAN)
    np.testing.assert_allclose(sum(parts.values()), model(CLEAN), rtol=1e-4, atol=1e-3)
    if changes == {"norm": "none"}:  # then the last MLP has no other way to the logits
        ablated, _ = explore.observe(model, CLEAN, edit=explore.ablation("blocks.1.hook_mlp_out"))
        np.testing.assert_allclose(parts["blocks.1.mlp"], model(CLEAN) - ablated, atol=1e-3)


def test_each_heads_weights_give_its_activations(model):
    read = explore.observe(model, CLEAN, read="blocks.1.*")[1]
    block = model.blocks[1]
    x = read["blocks.1.ln1.hook_normalized"] * block.ln1.gain[...] + block.ln1.bias[...]
    biases = block.attn.inward.bias[...].reshape(3, 3, 4)
    for name, weight, bias in zip("qkv", (model.W_Q, model.W_K, model.W_V), biases, strict=True):
        expected = read[f"blocks.1.attn.hook_{name}"][:, :, 2]
        np.testing.assert_allclose(x @ weight[1, 2] + bias[2], expected, atol=1e-5)
    written = read["blocks.1.attn.hook_z"][:, :, 2] @ model.W_O[1, 2]
    np.testing.assert_allclose(written, read["blocks.1.attn.hook_result"][:, :, 2], atol=1e-5)


def test_a_fitted_probes_probabilities_are_those_of_logistic_regression():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 2))
    labels = (x @ random.normal(size=(2, 3)) + random.gumbel(size=(2000, 3))).argmax(1)
    found = explore.fit_probe(x, labels).probabilities(x.reshape(20, 100, 2))
    expected = LogisticRegression().fit(x, labels).predict_proba(x)
    np.testing.assert_allclose(found.reshape(2000, 3), expected, atol=0.01)
    with pytest.raises(InputError, match="regression"):
        explore.fit_probe(x, x).probabilities(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: explore.patch(m, CLEAN, CLEAN[:, :2], "hook_embed", metric), "same shape"),
        (lambda m: explore.patch(m, CLEAN, CLEAN, "hook_embed", metric, by="head"), "no axis"),
        (lambda m: explore.patch(m, CLEAN, CLEAN, "hook_embed", lambda x: x), "one number"),
        (lambda m: explore.patch(m, CLEAN, CLEAN, "hook_embed", lambda x: float(x.sum())), "JAX"),
        (lambda _: kit.Othello(4).encode(["b1 a1", "b1 c1"]), "one sequence at a time"),
        (lambda _: kit.HiddenMarkov(np.full((2, 1, 1), 0.5)).beliefs([0, 7]), "from 0 to 1"),
        (
            lambda m: explore.observe(m, CLEAN, edit=explore.ablation("*.hook_z", head=3)),
            "has 3 heads",
        ),
        (lambda m: explore.observe(m, CLEAN[0], edit=explore.ablation("*_z", "mean")), "a batch"),
        (lambda m: explore.observe(m, CLEAN, edit={"hook_embed": np.ones(5)}), "fits the shape"),
        (lambda _: explore.to_transformer_lens(transformer(norm="rms")), "LayerNorm"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)


def test_an_export_loads_as_a_checkpoint_of_transformer_lens(model):
    loaded = from_tensors(explore.to_transformer_lens(model)[1], SHAPE)
    np.testing.assert_array_equal(loaded(CLEAN), model(CLEAN))


def in_transformer_lens(model):
    """As docs/exploring.md does it. Version 4 has no HookedTransformer."""
    import torch
    import transformer_lens

    config, arrays = explore.to_transformer_lens(model)
    weights = {name: torch.from_numpy(each) for name, each in arrays.items()}
    if "HookedTransformer" in dir(transformer_lens):
        theirs = transformer_lens.HookedTransformer(config)
        theirs.load_state_dict(weights, strict=False)
        return theirs
    from transformer_lens.utilities.tl_checkpoint_conversion import convert_tl_checkpoint

    theirs = transformer_lens.TransformerBridge.boot_native(config).eval()
    theirs.load_state_dict(convert_tl_checkpoint(weights, theirs.cfg))
    return theirs


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"positions": "rotary", "activation": "gelu_tanh"},
        {"causal": False, "activation": "relu"},
        {"logit_cap": 1.5},
    ],
)
def test_transformer_lens_gives_the_same_logits_and_patches(changes):
    patching = pytest.importorskip("transformer_lens.patching")
    import torch

    model = transformer(**changes)
    theirs = in_transformer_lens(model)
    logits, cache = theirs.run_with_cache(torch.tensor(CLEAN))
    np.testing.assert_allclose(logits.detach(), model(CLEAN), atol=1e-4)
    for site, by, grid in (
        ("*.hook_resid_pre", "position", patching.get_act_patch_resid_pre),
        ("*.hook_z", "head", patching.get_act_patch_attn_head_out_all_pos),
    ):
        expected = grid(theirs, torch.tensor(CORRUPT), cache, metric).detach()
        found = explore.patch(model, CLEAN, CORRUPT, site, metric, by=by)
        np.testing.assert_allclose(found.values, expected, atol=1e-4)
