"""Where a model's logits come from: the logit lens, and direct attribution."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from toys.errors import InputError
from toys.models.sites import observe
from toys.models.transformer import NORM_EPSILON, Transformer

Logits = Float[Array, "batch time vocabulary"]
_BLOCKS = "blocks.*.hook_resid_post"


def logit_lens(
    model: Callable[..., Array], *inputs: Any, site: str = _BLOCKS, final: str = _BLOCKS
) -> Float[Array, "layers batch time vocabulary"]:
    """The logits that each layer's output would give, if the later layers did nothing.

    Each activation that matches `site` is put in the place of the last that matches `final`, so the
    model's own final norm and unembedding read it. The result is [layer, batch, time, vocabulary].
    """
    streams = observe(model, *inputs, read=site)[1]
    *_, last = observe(model, *inputs, read=final)[1]
    return jnp.stack([observe(model, *inputs, edit={last: x})[0] for x in streams.values()])


def direct_attribution(model: Transformer, *inputs: Any) -> dict[str, Logits]:
    """What each part of a transformer adds to its logits directly. The parts sum to the logits.

    They are "embed", "pos_embed", each "blocks.N.head.H", each "blocks.N.mlp", and "bias". The
    final norm's scale is held at the value that the whole residual stream gives it. If the model
    caps its logits, each logit's parts are all scaled as the cap scales their sum.
    """
    if not isinstance(model, Transformer):
        raise InputError("Direct attribution needs a Transformer, whose stream is a sum of parts.")
    shape, norm = model.architecture, model.ln_final
    last = f"blocks.{shape.layers - 1}.hook_resid_post"
    read = observe(model, *inputs, read=["*embed", "*.hook_result", "*.hook_mlp_out", last])[1]
    whole = read.pop(last)

    def centred(x: Array) -> Array:
        return x - x.mean(-1, keepdims=True) if shape.norm == "layer" else x

    scale = jax.lax.rsqrt(jnp.square(centred(whole)).mean(-1, keepdims=True) + NORM_EPSILON)
    gain = norm.gain[...] * (1 if shape.norm == "none" else scale)

    def logits(x: Array) -> Logits:
        return jnp.broadcast_to(centred(x) * gain, whole.shape) @ model.W_U

    parts: dict[str, Logits] = {}
    for site, value in read.items():
        name = site.replace("hook_", "").removesuffix("_out")
        if site.endswith("hook_result"):
            block = name.removesuffix(".attn.result")
            parts |= {f"{block}.head.{h}": logits(value[:, :, h]) for h in range(shape.heads)}
        else:
            parts[name] = logits(value)
    attention_biases = jnp.stack([block.attn.outward.bias[...] for block in model.blocks]).sum(0)
    parts["bias"] = logits(attention_biases) + model.unembed(norm.bias[...])
    if not shape.logit_cap:
        return parts
    reach = jnp.maximum(abs(jnp.stack([*parts.values()]).sum(0)) / shape.logit_cap, 1e-6)
    return {name: part * jnp.tanh(reach) / reach for name, part in parts.items()}
