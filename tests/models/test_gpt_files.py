"""Random weights in each layout, against forward passes written in PyTorch."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from toys import InputError
from toys.models.pretrained.gpt_files import load_gpt
from toys.models.transformer import Architecture

SHAPE = Architecture(vocabulary=61, context=59, layers=2, width=24, heads=4, mlp_width=40)
TOKENS = np.random.default_rng(0).integers(61, size=(3, 59))


def random_tensors(outer, inner):
    torch.manual_seed(0)
    shapes = outer | {f"blocks.{n}.{name}": shape for n in (0, 1) for name, shape in inner.items()}
    return {name: 0.4 * torch.randn(shape) for name, shape in shapes.items()}


def mingpt():
    outer = {"tok_emb.weight": (61, 24), "pos_emb": (1, 59, 24), "head.weight": (61, 24)}
    outer |= {"ln_f.weight": 24, "ln_f.bias": 24}
    layers = {f"attn.{name}": (24, 24) for name in ("query", "key", "value", "proj")}
    layers |= {"mlp.0": (40, 24), "mlp.2": (24, 40), "ln1": (24,), "ln2": (24,)}
    inner = {f"{name}.weight": shape for name, shape in layers.items()}
    inner |= {f"{name}.bias": shape[0] for name, shape in layers.items()}
    return random_tensors(outer, inner | {"attn.mask": (1, 1, 59, 59)})


def mingpt_logits(w):
    def linear(name, x):
        return functional.linear(x, w[f"{name}.weight"], w.get(f"{name}.bias"))

    def norm(name, x):
        return functional.layer_norm(x, (24,), w[f"{name}.weight"], w[f"{name}.bias"])

    x = w["tok_emb.weight"][TOKENS] + w["pos_emb"]
    for block in ("blocks.0.", "blocks.1."):
        heads = [
            linear(f"{block}attn.{name}", norm(block + "ln1", x)).view(3, 59, 4, 6).transpose(1, 2)
            for name in ("query", "key", "value")
        ]
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + linear(block + "attn.proj", mixed.transpose(1, 2).flatten(2))
        hidden = functional.gelu(linear(block + "mlp.0", norm(block + "ln2", x)))
        x = x + linear(block + "mlp.2", hidden)
    return linear("head", norm("ln_f", x))


def lens(folded=True):
    outer = {"embed.W_E": (61, 24), "pos_embed.W_pos": (59, 24)}
    outer |= {"unembed.W_U": (24, 61), "unembed.b_U": 61}
    inner = {f"attn.W_{name}": (4, 24, 6) for name in "QKV"}
    inner |= {f"attn.b_{name}": (4, 6) for name in "QKV"}
    inner |= {"attn.W_O": (4, 6, 24), "attn.b_O": 24, "attn.mask": (59, 59), "attn.IGNORE": ()}
    inner |= {"mlp.W_in": (24, 40), "mlp.b_in": 40, "mlp.W_out": (40, 24), "mlp.b_out": 24}
    if not folded:
        outer |= {"ln_final.w": 24, "ln_final.b": 24}
        inner |= {"ln1.w": 24, "ln1.b": 24, "ln2.w": 24, "ln2.b": 24}
    return random_tensors(outer, inner)


def lens_logits(w, activation=functional.gelu, kind="layer"):
    def norm(name, x):
        if kind == "rms":
            return functional.rms_norm(x, (24,), w.get(f"{name}.w"), eps=1e-5)
        gain, bias = w.get(f"{name}.w"), w.get(f"{name}.b")
        return x if kind == "none" else functional.layer_norm(x, (24,), gain, bias)

    x = w["embed.W_E"][TOKENS] + w["pos_embed.W_pos"]
    for block in ("blocks.0.", "blocks.1."):
        heads = [
            norm(block + "ln1", x)[:, None] @ w[f"{block}attn.W_{name}"]
            + w[f"{block}attn.b_{name}"][:, None]
            for name in "QKV"
        ]
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + (mixed @ w[block + "attn.W_O"]).sum(1) + w[block + "attn.b_O"]
        hidden = norm(block + "ln2", x) @ w[block + "mlp.W_in"] + w[block + "mlp.b_in"]
        x = x + activation(hidden) @ w[block + "mlp.W_out"] + w[block + "mlp.b_out"]
    return norm("ln_final", x) @ w["unembed.W_U"] + w["unembed.b_U"]


@pytest.mark.filterwarnings("ignore:The checkpoint has no norm parameters")
@pytest.mark.parametrize(
    ("tensors", "logits", "prefix"),
    [
        (mingpt(), mingpt_logits, ""),
        (mingpt(), mingpt_logits, "module."),
        (mingpt(), mingpt_logits, "_orig_mod."),
        (lens(), lens_logits, ""),
        (lens(folded=False), lens_logits, ""),
    ],
)
def test_a_loaded_model_computes_what_pytorch_does(tensors, logits, prefix):
    torch.save({prefix + name: tensor for name, tensor in tensors.items()}, "gpt.pth")
    found = jax.jit(type(model := load_gpt("gpt.pth", SHAPE)).__call__)(model, TOKENS)
    np.testing.assert_allclose(found, logits(tensors), atol=5e-5)


def test_bfloat16_weights_are_read_from_safetensors_as_from_pytorchs_own_file():
    tensors = {name: tensor.bfloat16() for name, tensor in mingpt().items()}
    save_file(tensors, "gpt.safetensors")
    torch.save(tensors, "gpt.pt")
    for file in ("gpt.safetensors", "gpt.pt"):
        assert np.array_equal(load_gpt(file, SHAPE).embed[...], tensors["tok_emb.weight"].float())


@pytest.mark.parametrize(
    ("activation", "theirs", "norm"),
    [
        ("relu", functional.relu, "rms"),
        ("gelu_tanh", lambda x: functional.gelu(x, approximate="tanh"), "none"),
    ],
)
def test_other_activations_and_norms_are_run_as_pytorch_runs_them(activation, theirs, norm):
    tensors = {k: v / 2 for k, v in lens(folded=norm == "none").items() if not k.endswith(".b")}
    torch.save(tensors, "gpt.pth")
    model = load_gpt("gpt.pth", replace(SHAPE, activation=activation, norm=norm))
    found = jax.jit(type(model).__call__)(model, TOKENS)
    np.testing.assert_allclose(found, lens_logits(tensors, theirs, norm), atol=2e-5)


def test_a_file_that_does_not_look_like_layer_norm_is_not_run_as_such_in_silence(recwarn):
    torch.save({k: v for k, v in lens(folded=False).items() if not k.endswith(".b")}, "rms.pth")
    with pytest.raises(InputError, match=r"model\.norm=rms"):
        load_gpt("rms.pth", SHAPE)
    torch.save({k: v - v.mean(0) if "W_in" in k else v for k, v in lens().items()}, "folded.pth")
    load_gpt("folded.pth", SHAPE)
    assert not recwarn
    torch.save(lens(), "bare.pth")
    with pytest.warns(UserWarning, match=r"set model\.norm"):
        load_gpt("bare.pth", SHAPE)


class Toucher:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_a_pickle_is_refused_without_being_run():
    torch.save(mingpt() | {"extra": Toucher()}, "gpt.pth")
    with pytest.raises(InputError, match="tensors alone"):
        load_gpt("gpt.pth", SHAPE)
    assert not Path("touched").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"weight": torch.ones(2)}, "neither"),
        ({"model": mingpt()}, "tensors alone"),
        ({k: v for k, v in mingpt().items() if k != "ln_f.bias"}, "lacks ln_f.bias"),
        (mingpt() | {"head.bias": torch.ones(61)}, "head.bias, which"),
        (mingpt() | {"ln_f.bias": torch.ones(5)}, r"shape \(5,\)"),
        (mingpt() | {"ln_f.bias": torch.full((24,), torch.nan)}, "not finite"),
    ],
)
def test_other_contents_are_refused_with_the_reason(content, message):
    torch.save(content, "gpt.pth")
    with pytest.raises(InputError, match=message):
        load_gpt("gpt.pth", SHAPE)


def test_other_sizes_and_damaged_or_missing_files_are_refused():
    torch.save(lens(), "gpt.pth")
    with pytest.raises(InputError, match="has layers 2, heads 4, but the settings ask for 8, 2"):
        load_gpt("gpt.pth", replace(SHAPE, layers=8, heads=2))
    Path("cut.pth").write_bytes(Path("gpt.pth").read_bytes()[:5000])
    with pytest.raises(InputError, match="not a state dictionary"):
        load_gpt("cut.pth", SHAPE)
    with pytest.raises(InputError, match="No such file"):
        load_gpt("absent.pth", SHAPE)
