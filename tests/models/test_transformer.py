from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toys import InputError
from toys.models.architecture import Architecture
from toys.models.sites import observe
from toys.models.transformer import Transformer

SIZES = {"vocabulary": 11, "context": 12, "layers": 2, "width": 16, "heads": 2, "mlp_width": 24}
both_schemes = pytest.mark.parametrize("positions", ["learned", "rotary"])
forward = jax.jit(lambda model, tokens, mask=None: model(tokens, mask))
close = partial(np.testing.assert_allclose, atol=2e-4)


@cache
def make(**options):
    """With weights large enough that every token matters."""
    rng, shape = np.random.default_rng(0), Architecture(**SIZES | options)
    shapes = jax.eval_shape(lambda: Transformer(shape, key=jax.random.key(0)))

    def draw(path, leaf):
        mean, spread = {"gain": (1, 0.1), "bias": (0, 0.1)}.get(path[-2].name, (0, 0.3))
        return jax.device_put(np.float32(rng.normal(mean, spread, leaf.shape)))

    return jax.tree.map_with_path(draw, shapes)


def some_tokens(seed=0, length=8):
    return np.random.default_rng(seed).integers(11, size=(3, length))


@both_schemes
@given(st.integers(1, 7))
def test_later_tokens_never_change_earlier_outputs(positions, cut):
    model, tokens = make(positions=positions), some_tokens()
    other = np.where(np.arange(8) < cut, tokens, (tokens + 1) % 11)
    ours, theirs = np.asarray(forward(model, tokens)), np.asarray(forward(model, other))
    assert np.array_equal(ours[:, :cut], theirs[:, :cut])
    assert not np.allclose(ours[:, cut:], theirs[:, cut:])


@both_schemes
@pytest.mark.parametrize("causal", [True, False])
@given(st.permutations([True] * 8 + [False] * 4), st.integers(0, 100))
def test_padding_anywhere_changes_nothing(positions, causal, real, seed):
    model, tokens = make(positions=positions, causal=causal), some_tokens()
    padded = some_tokens(seed, 12)
    padded[:, real] = tokens
    found = np.asarray(forward(model, padded, np.tile(real, (3, 1))))
    close(found[:, real], forward(model, tokens))
    assert np.isfinite(found).all()


def test_a_bidirectional_model_looks_ahead():
    model, tokens = make(causal=False), some_tokens()
    other = np.column_stack([tokens[:, :-1], (tokens[:, -1] + 1) % 11])
    assert not np.allclose(forward(model, tokens)[:, 0], forward(model, other)[:, 0])
    with pytest.raises(InputError, match="Only a causal"):
        model.greedy(tokens, steps=2)


@both_schemes
def test_cached_rollouts_are_those_of_rereading_everything(positions):
    model, prompts = make(positions=positions), some_tokens(length=6)
    mask = np.array([[1] * 6, [0, 0, 1, 1, 1, 1], [1, 1, 1, 0, 0, 0]], bool)
    rolled = np.asarray(jax.jit(partial(Transformer.greedy, steps=6))(model, prompts, mask))
    for prompt, real, found in zip(prompts, mask, rolled, strict=True):
        text = list(prompt[real])
        for _ in range(6):
            logits = forward(model, np.pad(text, (0, 12 - len(text)))[None])
            text.append(np.asarray(logits)[0, len(text) - 1].argmax())
        assert found.tolist() == text[-6:]
    assert len(np.unique(rolled)) > 2


def test_rotary_scores_are_those_of_complex_rotation():
    read = jax.jit(lambda m: observe(m, some_tokens(), read="blocks.1.attn.*")[1])
    found = {
        name.split("hook_")[1]: np.asarray(x) for name, x in read(make(positions="rotary")).items()
    }
    turn = np.exp(1j * np.arange(8)[:, None, None] / 10_000 ** (np.arange(4) / 4))
    q, k = ((found[name][..., :4] + 1j * found[name][..., 4:]) * turn for name in "qk")
    expected = np.einsum("bqhs,bkhs->bhqk", q, k.conj()).real / 8**0.5
    close(np.tril(found["attn_scores"]), np.tril(expected))


def test_the_sites_add_up_as_in_transformer_lens():
    model, tokens = make(), some_tokens()
    logits, at = jax.jit(lambda m: observe(m, tokens, read="*"))(model)
    close(logits, forward(model, tokens))
    close(at["blocks.0.hook_resid_pre"], at["hook_embed"] + at["hook_pos_embed"])
    at = {name.removeprefix("blocks.1."): value for name, value in at.items()}
    assert at["attn.hook_result"].shape == (3, 8, 2, 16)
    close(at["attn.hook_result"].sum(2) + model.blocks[1].attn.outward.bias, at["hook_attn_out"])
    close(at["hook_resid_pre"] + at["hook_attn_out"] + at["hook_mlp_out"], at["hook_resid_post"])
    mixed = np.einsum("bhqk,bkhs->bqhs", at["attn.hook_pattern"], at["attn.hook_v"])
    close(mixed, at["attn.hook_z"])


def test_silencing_a_head_is_the_same_at_either_of_its_sites():
    def silenced(site):
        edit = {f"blocks.0.attn.{site}": lambda x: x.at[:, :, 1].set(0)}
        return jax.jit(lambda m: observe(m, some_tokens(), edit=edit)[0])(make())

    close(silenced("hook_z"), silenced("hook_result"))
    assert not np.allclose(silenced("hook_z"), forward(make(), some_tokens()), atol=0.01)


def test_dropout_needs_a_key():
    dropped = jax.jit(lambda m: m(some_tokens(), key=jax.random.key(0)))(make(dropout=0.3))
    close(forward(make(dropout=0.3), some_tokens()), forward(make(), some_tokens()))
    assert not np.allclose(dropped, forward(make(), some_tokens()), atol=0.01)


def test_bfloat16_weights_multiply_in_bfloat16():
    model, tokens = make(positions="rotary"), some_tokens()
    rounded = jax.tree.map(lambda leaf: leaf.astype(jnp.bfloat16), model)
    products = [
        line for line in forward.lower(rounded, tokens).as_text().splitlines() if "dot_" in line
    ]
    assert products
    assert all("xf32>," not in line for line in products)
    assert np.abs(forward(rounded, tokens) - forward(model, tokens)).mean() < 0.05


def test_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="multiple of 3"):
        make(heads=3)
    with pytest.raises(InputError, match="13 tokens do not fit"):
        make()(some_tokens(length=13))
    with pytest.raises(InputError, match="13 tokens do not fit"):
        make().greedy(some_tokens(), steps=6)


@both_schemes
@pytest.mark.parametrize("padded", [False, True])
def test_each_branch_gets_the_logits_that_it_would_get_alone(positions, padded):
    model, trunk, tokens = make(positions=positions), some_tokens(0, 5), some_tokens(1, 9)
    starts = np.array([np.isin(range(9), row) for row in ([0, 3, 4], [0, 7], [0, 2, 4, 6, 8])])
    mask = np.arange(5) != np.array([[0], [2], [9]]) if padded else np.ones((3, 5), bool)
    shared, logits = jax.jit(Transformer.branch)(
        model, trunk, mask if padded else None, tokens, starts
    )
    for row, kept in enumerate(mask):
        for branch in np.split(np.arange(9), np.flatnonzero(starts[row])[1:]):
            alone = np.append(trunk[row, kept], tokens[row, branch])
            expected = forward(model, np.pad(alone, (0, 12 - len(alone)))[None])[0, : len(alone)]
            close(np.vstack([shared[row, kept], logits[row, branch]]), expected)


def test_a_rollout_continues_from_an_edited_prompt():
    model, prompts, other = make(), some_tokens(0, 6), some_tokens(1, 6)
    greedy, edit = partial(model.greedy, steps=5), {"hook_embed": lambda _: model.embed[...][other]}
    plain = jax.jit(greedy)
    assert not np.array_equal(plain(prompts), plain(other))
    assert np.array_equal(jax.jit(lambda: observe(greedy, prompts, edit=edit)[0])(), plain(other))


@both_schemes
@given(st.integers(0, 100))
def test_fused_attention_has_the_plain_one_s_values_and_gradients(positions, seed):
    mask = np.random.default_rng(seed).random((3, 8)) < 0.8
    plain, fused = (
        value_and_gradient(make(positions=positions, fused_attention=on), some_tokens(seed), mask)
        for on in (False, True)
    )
    for ours, theirs in zip(jax.tree.leaves(fused), jax.tree.leaves(plain), strict=True):
        close(ours, theirs)


@jax.jit
@jax.value_and_grad
def value_and_gradient(model, tokens, mask):
    return jnp.sin(model(tokens, mask)).mean(1).sum()


def test_a_model_with_fused_attention_still_has_every_site():
    read = jax.jit(lambda model: observe(model, some_tokens(), read="*")[1])
    plain, fused = read(make()), read(make(fused_attention=True))
    assert plain.keys() == fused.keys()
    close(fused["blocks.1.attn.hook_pattern"], plain["blocks.1.attn.hook_pattern"])


@both_schemes
def test_a_prefix_is_read_as_if_it_stood_before_every_input(positions):
    plain, prefixed = make(positions=positions), make(positions=positions, prefix=(7, 7, 2))
    tokens, mask = some_tokens(length=5), np.arange(5) >= np.arange(3)[:, None]
    whole = np.hstack([np.tile([7, 7, 2], (3, 1)), tokens])
    whole_mask = np.pad(mask, ((0, 0), (3, 0)), constant_values=True)
    close(forward(prefixed, tokens, mask)[mask], forward(plain, whole, whole_mask)[:, 3:][mask])
    greedy = jax.jit(partial(Transformer.greedy, steps=4))
    assert np.array_equal(greedy(prefixed, tokens, mask), greedy(plain, whole, whole_mask))
    branch, more = jax.jit(Transformer.branch), (tokens, np.tile(np.arange(5) % 3 == 0, (3, 1)))
    close(branch(prefixed, tokens, mask, *more)[1], branch(plain, whole, whole_mask, *more)[1])
    with pytest.raises(InputError, match="13 tokens do not fit"):
        make(prefix=(7, 7, 2))(some_tokens(length=10))


def test_the_weight_scale_is_that_of_every_linear_layer():
    shape = Architecture(**SIZES, weight_scale=0.5)
    model = jax.jit(lambda: Transformer(shape, key=jax.random.key(0)))()
    block = model.blocks[1]
    for layer in (block.attn.inward, block.attn.outward, block.up, block.down, model.unembed):
        assert np.std(layer.weight[...]) == pytest.approx(0.5, rel=0.2)


def test_a_cap_bends_the_logits_of_every_way_to_read():
    tokens, capped = some_tokens(), make(logit_cap=0.5)
    expected = 0.5 * np.tanh(2 * forward(make(), tokens))
    close(forward(capped, tokens), expected)
    memory = capped.remember(tokens[:, :-1], room=1)[1]
    close(capped.extend(memory, tokens[:, -1])[0], expected[:, -1])


def test_a_local_head_sees_only_its_last_tokens_even_past_padding_or_from_memory():
    model, tokens = make(positions="none", heads=4, local_heads=2), some_tokens()
    seen = observe(model, tokens, read="*1.attn.hook_pattern")[1]["blocks.1.attn.hook_pattern"] > 0
    age = np.arange(8)[:, None] - np.arange(8)
    assert np.array_equal(seen[0], [(age >= 0) & (age < window) for window in (1, 2, 8, 8)])
    logits, kept = forward(model, tokens), np.arange(9) != 5
    close(forward(model, np.insert(tokens, 5, 0, 1), np.tile(kept, (3, 1)))[:, kept], logits)
    close(model.extend(model.remember(tokens[:, :-1], room=3)[1], tokens[:, -1])[0], logits[:, -1])
    close(
        forward(make(positions="none", heads=4, local_heads=2, fused_attention=True), tokens),
        logits,
    )
