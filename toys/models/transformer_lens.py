"""A transformer as TransformerLens's configuration and state dictionary."""

from typing import Any

import numpy as np

from toys.errors import InputError
from toys.models.transformer import Transformer

_ACTIVATIONS = {"gelu": "gelu", "gelu_tanh": "gelu_new", "relu": "relu"}


def to_transformer_lens(model: Transformer) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The keywords of a TransformerLens configuration, and the weights by `HookedTransformer` name.

    The weights are NumPy arrays as they were trained: no norm is folded, and nothing is centred.
    The model must have LayerNorm and positions, and no prefix or local heads.
    """
    if not isinstance(model, Transformer):
        raise InputError(f"Only a Transformer can be exported, not a {type(model).__name__}.")
    shape = model.architecture
    if shape.norm != "layer" or shape.prefix or shape.local_heads or shape.positions == "none":
        raise InputError(
            "Only a transformer with LayerNorm and positions, and with no prefix or local heads, "
            "can be exported."
        )
    size = shape.width // shape.heads
    config: dict[str, Any] = {
        "n_layers": shape.layers,
        "d_model": shape.width,
        "n_heads": shape.heads,
        "d_head": size,
        "d_mlp": shape.mlp_width,
        "d_vocab": shape.vocabulary,
        "n_ctx": shape.context,
        "act_fn": _ACTIVATIONS[shape.activation],
        "normalization_type": "LN",
        "attention_dir": "causal" if shape.causal else "bidirectional",
        "default_prepend_bos": False,
    }
    if shape.logit_cap:
        config["output_logits_soft_cap"] = shape.logit_cap
    weights: dict[str, Any] = {"embed.W_E": model.W_E, "unembed.W_U": model.W_U}
    weights["unembed.b_U"] = model.unembed.bias
    order = np.arange(size)  # of a head's query and key dimensions
    if shape.positions == "rotary":
        config |= {"positional_embedding_type": "rotary", "rotary_dim": size}
        # We turn the dimensions i and i + size / 2 together. Version 4 can only turn neighbours.
        config["rotary_adjacent_pairs"], order = True, order.reshape(2, -1).T.ravel()
    else:
        weights["pos_embed.W_pos"] = model.pos_embed
    weights |= {"ln_final.w": model.ln_final.gain, "ln_final.b": model.ln_final.bias}
    per_head = {"W_Q": model.W_Q[..., order], "W_K": model.W_K[..., order]}
    per_head |= {"W_V": model.W_V, "W_O": model.W_O}
    for index, block in enumerate(model.blocks):
        b_q, b_k, b_v = block.attn.inward.bias[...].reshape(3, shape.heads, size)
        own: dict[str, Any] = {f"attn.{name}": each[index] for name, each in per_head.items()}
        own |= {"attn.b_Q": b_q[:, order], "attn.b_K": b_k[:, order], "attn.b_V": b_v}
        own["attn.b_O"] = block.attn.outward.bias
        own |= {"mlp.W_in": block.up.weight, "mlp.b_in": block.up.bias}
        own |= {"mlp.W_out": block.down.weight, "mlp.b_out": block.down.bias}
        for name, norm in {"ln1": block.ln1, "ln2": block.ln2}.items():
            own |= {f"{name}.w": norm.gain, f"{name}.b": norm.bias}
        weights |= {f"blocks.{index}.{name}": each for name, each in own.items()}
    return config, {name: np.array(each[...], order="C") for name, each in weights.items()}
