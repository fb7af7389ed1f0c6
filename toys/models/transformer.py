"""A pre-LayerNorm transformer whose sites have TransformerLens's names and shapes.

    hook_embed, hook_pos_embed, ln_final.hook_normalized
    blocks.N.hook_resid_pre, hook_attn_out, hook_resid_mid, hook_mlp_out, hook_resid_post
    blocks.N.ln1.hook_normalized, ln2.hook_normalized, mlp.hook_pre, mlp.hook_post
    blocks.N.attn.hook_q, hook_k, hook_v, hook_rot_q, hook_rot_k, hook_attn_scores,
                  hook_pattern, hook_z, hook_result

It multiplies in the type of its weights. The residual stream, norms and softmax stay in float32.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.errors import InputError
from toys.models.architecture import Architecture, Norm
from toys.models.attention import Attention, KeysValues, View
from toys.models.layers import Projection, dropout, gelu, lookup, normal
from toys.models.named_weights import NamedWeights
from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread
from toys.models.token_checks import as_batch

Tokens = Int[Array, "batch time"]
Mask = Bool[Array, "batch time"]
Stream = Float[Array, "batch time width"]
Logits = Float[Array, "batch time vocabulary"]
NORM_EPSILON = 1e-5
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": gelu,
    "gelu_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}


class Memory(NamedTuple):
    """What a causal model keeps of the tokens it has read, with empty slots for more."""

    layers: tuple[KeysValues, ...]
    filled: Bool[Array, "batch slots"]
    slot: Int[Array, ""]


class LayerNorm(nnx.Module):
    """A norm, and then a learned gain and bias. An RMS norm scales without centring."""

    def __init__(self, width: int, kind: Norm = "layer") -> None:
        self.kind = kind
        self.gain, self.bias = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))

    def __call__(self, x: Stream, sites: Sites) -> Stream:
        if self.kind == "layer":
            x -= x.mean(-1, keepdims=True)
        if self.kind != "none":
            x *= jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + NORM_EPSILON)
        x = sites("hook_normalized", x) * self.gain[...] + self.bias[...]
        return x.astype(self.gain.dtype)


class Block(nnx.Module):
    """A pre-norm transformer block: attention, and then an MLP."""

    def __init__(self, shape: Architecture, *, key: PRNGKeyArray) -> None:
        attention_key, up_key, down_key = jax.random.split(key, 3)
        self.drop, rotary = shape.dropout, shape.positions == "rotary"
        self.ln1, self.ln2 = LayerNorm(shape.width, shape.norm), LayerNorm(shape.width, shape.norm)
        self.activation = shape.activation
        self.attn = Attention(
            shape.width,
            shape.heads,
            rotary=rotary,
            drop=self.drop,
            key=attention_key,
            scale=shape.weight_scale,
            fused=shape.fused_attention,
            local_heads=shape.local_heads,
        )
        self.up = Projection(shape.width, shape.mlp_width, key=up_key, scale=shape.weight_scale)
        self.down = Projection(shape.mlp_width, shape.width, key=down_key, scale=shape.weight_scale)

    def __call__(
        self,
        x: Stream,
        view: View,
        earlier: KeysValues | None,
        sites: Sites,
        key: PRNGKeyArray | None,
    ) -> tuple[Stream, KeysValues]:
        keys = _split(key, 3)
        x = sites("hook_resid_pre", x)
        normed = self.ln1(x, sites.within("ln1"))
        attended, seen = self.attn(normed, view, earlier, sites.within("attn"), keys[0])
        x += sites("hook_attn_out", dropout(attended, self.drop, keys[1]))
        x = sites("hook_resid_mid", x)
        hidden = sites("mlp.hook_pre", self.up(self.ln2(x, sites.within("ln2"))))
        hidden = sites("mlp.hook_post", _ACTIVATIONS[self.activation](hidden))
        x += sites("hook_mlp_out", dropout(self.down(hidden), self.drop, keys[2]))
        return sites("hook_resid_post", x), seen


class Transformer(nnx.Module, NamedWeights):
    """A GPT-style transformer, causal or bidirectional, with TransformerLens's sites.

    `mask` is false at padding, wherever it lies: nothing sees it, and it takes no position.
    """

    def __init__(self, architecture: Architecture, *, key: PRNGKeyArray) -> None:
        self.architecture = shape = architecture
        embed_key, position_key, unembed_key, *keys = jax.random.split(key, 3 + shape.layers)
        self.embed = normal(embed_key, (shape.vocabulary, shape.width), shape.embedding_scale)
        if shape.positions == "learned":
            size = shape.context, shape.width
            self.pos_embed = normal(position_key, size, shape.embedding_scale)
        self.blocks = nnx.List([Block(shape, key=block_key) for block_key in keys])
        self.ln_final = LayerNorm(shape.width, shape.norm)
        self.unembed = Projection(
            shape.width, shape.vocabulary, key=unembed_key, scale=shape.weight_scale
        )
        if shape.logit_cap:
            # A softmax ignores a shift, so logits that start near zero stay there. Started where
            # the cap bends, and stretched to its scale, they learn to rest against it.
            self.unembed.bias[...] += 1.4 * shape.logit_cap
            self.ln_final.gain[...] *= 0.5 * shape.logit_cap

    def __call__(
        self,
        tokens: Tokens,
        mask: Mask | None = None,
        *,
        sites: Sites = NO_SITES,
        key: PRNGKeyArray | None = None,
    ) -> Logits:
        """The logits after each token. Dropout acts only when there is a `key`.

        Tokens may be a list, and a single sequence is read as a batch of one.
        """
        tokens, mask = _batched(tokens, mask)
        return self._read(tokens, self._view(tokens, mask), None, sites, key)[0]

    def stream(
        self, tokens: Tokens, *, sites: Sites = NO_SITES, key: PRNGKeyArray | None = None
    ) -> Stream:
        """What the unembedding would be given, for a head of your own."""
        tokens = as_batch(tokens)
        return self._encode(tokens, self._view(tokens, None), None, sites, key)[0]

    def remember(
        self, tokens: Tokens, mask: Mask | None = None, *, room: int, sites: Sites = NO_SITES
    ) -> tuple[Logits, Memory]:
        """The logits of a forward pass, and a key-value cache with `room` for more tokens."""
        if not self.architecture.causal:
            raise InputError("Only a causal transformer can continue from a memory.")
        tokens, mask = _batched(tokens, mask)
        logits, layers = self._read(tokens, self._view(tokens, mask), None, sites, None)
        layers, filled = jax.tree.map(
            lambda x: jnp.pad(x, [(0, 0), (0, room)] + [(0, 0)] * (x.ndim - 2)),
            (layers, self._after_prefix(jnp.ones(tokens.shape, bool) if mask is None else mask)),
        )
        return logits, Memory(layers, filled, jnp.int32(filled.shape[1] - room))

    def extend(
        self, memory: Memory, token: Int[Array, " batch"], *, sites: Sites = NO_SITES
    ) -> tuple[Float[Array, "batch vocabulary"], Memory]:
        """Read one more token. Its sites keep a time axis, of length 1."""
        filled = memory.filled.at[:, memory.slot].set(True)
        view = View(memory.filled.sum(1, keepdims=True), filled[:, None], memory.slot)
        logits, layers = self._read(token[:, None], view, memory.layers, sites, None)
        return logits[:, 0], Memory(layers, filled, memory.slot + 1)

    def branch(
        self,
        trunk: Int[Array, "batch shared"],
        mask: Bool[Array, "batch shared"] | None,
        tokens: Tokens,
        starts: Mask,
        *,
        key: PRNGKeyArray | None = None,
    ) -> tuple[Float[Array, "batch shared vocabulary"], Logits]:
        """Logits of a trunk, and of several continuations of it that lie end to end in `tokens`.

        Each begins where `starts` is true, and gets the logits it would get alone after the trunk.
        """
        trunk_key, branch_key = _split(key, 2)
        shared, layers = self._read(trunk, self._view(trunk, mask), None, NO_SITES, trunk_key)
        (batch, length), slots = trunk.shape, jnp.arange(tokens.shape[1])
        mask = self._after_prefix(jnp.ones((1, length), bool) if mask is None else mask)
        first = jax.lax.cummax(jnp.where(starts, slots, 0), 1)
        own = (first[..., None] <= slots) & (slots <= slots[:, None])
        before = jnp.broadcast_to(mask[:, None], (batch, len(slots), mask.shape[1]))
        view = View(mask.sum(1, keepdims=True) + slots - first, jnp.concatenate([before, own], 2))
        return shared, self._read(tokens, view, layers, NO_SITES, branch_key)[0]

    def greedy(
        self, prompts: Tokens, mask: Mask | None = None, *, steps: int, sites: Sites = NO_SITES
    ) -> Int[Array, "batch steps"]:
        """The likeliest token, again and again, after each prompt's last unmasked token.

        `sites` are those of the prompts. The new tokens see an edit through attention.
        """
        prompts, mask = _batched(prompts, mask)
        self._check_length(prompts.shape[1] + steps - 1)
        logits, memory = self.remember(prompts, mask, room=steps, sites=sites)
        filled = memory.filled[:, len(self.architecture.prefix) :]
        last = jnp.where(filled, jnp.arange(filled.shape[1]), 0).max(1)

        def step(carry: tuple[Array, Memory], _: None) -> tuple[tuple[Array, Memory], Array]:
            token, memory = carry
            logits, memory = self.extend(memory, token)
            return (logits.argmax(-1), memory), token

        first = logits[jnp.arange(len(prompts)), last].argmax(-1)
        return jax.lax.scan(step, (first, memory), length=steps)[1].T

    def _check_length(self, length: int) -> None:
        shape = self.architecture
        length += len(shape.prefix)
        if shape.positions == "learned" and length > shape.context:
            raise InputError(f"{length} tokens do not fit a context of {shape.context}.")

    def _after_prefix(self, flags: Bool[Array, "*batch keys"]) -> Bool[Array, "*batch more"]:
        """Flags for an input's tokens, with true ones for the prefix in front."""
        if not (count := len(self.architecture.prefix)):
            return flags
        return jnp.pad(flags, [(0, 0)] * (flags.ndim - 1) + [(count, 0)], constant_values=True)

    def _view(self, tokens: Tokens, mask: Mask | None) -> View:
        self._check_length(tokens.shape[1])
        view = self._own_view(tokens.shape[1], mask)
        if count := len(self.architecture.prefix):
            return View(view.positions + count, self._after_prefix(view.visible))
        return view

    def _own_view(self, length: int, mask: Mask | None) -> View:
        visible = jnp.ones((1, length, length), bool)
        visible = jnp.tril(visible) if self.architecture.causal else visible
        if mask is None:
            return View(jnp.arange(length)[None], visible)
        # Padding sees itself, so that its softmax is over something.
        visible &= mask[:, None] | jnp.eye(length, dtype=bool)
        return View(jnp.maximum(mask.cumsum(1) - 1, 0), visible)

    def _read(
        self,
        tokens: Tokens,
        view: View,
        earlier: tuple[KeysValues, ...] | None,
        sites: Sites,
        key: PRNGKeyArray | None,
    ) -> tuple[Logits, tuple[KeysValues, ...]]:
        x, layers = self._encode(tokens, view, earlier, sites, key)
        logits, cap = self.unembed(x).astype(jnp.float32), self.architecture.logit_cap
        return cap * jnp.tanh(logits / cap) if cap else logits, layers

    def _encode(
        self,
        tokens: Tokens,
        view: View,
        earlier: tuple[KeysValues, ...] | None,
        sites: Sites,
        key: PRNGKeyArray | None,
    ) -> tuple[Stream, tuple[KeysValues, ...]]:
        if earlier is None and self.architecture.prefix:
            prefix = jnp.array([self.architecture.prefix])
            once = self._encode(prefix, self._own_view(prefix.shape[1], None), (), NO_SITES, None)
            earlier = jax.tree.map(lambda x: x.repeat(len(tokens), 0), once[1])
        embed_key, *keys = _split(key, 1 + len(self.blocks))
        x = sites("hook_embed", lookup(self.embed[...], spread(tokens))).astype(jnp.float32)
        if self.architecture.positions == "learned":
            placed = lookup(self.pos_embed[...], view.positions)
            x += sites("hook_pos_embed", jnp.broadcast_to(placed, x.shape))
        x = dropout(x, self.architecture.dropout, embed_key)
        layers = []
        for index, block in enumerate(self.blocks):
            here = sites.within(f"blocks.{index}")
            x, seen = block(x, view, earlier[index] if earlier else None, here, keys[index])
            layers.append(seen)
        return self.ln_final(x, sites.within("ln_final")), tuple(layers)


def _batched(tokens: Tokens, mask: Mask | None) -> tuple[Tokens, Mask | None]:
    return as_batch(tokens), None if mask is None else as_batch(mask)


def _split(key: PRNGKeyArray | None, count: int) -> list[PRNGKeyArray | None]:
    return [None] * count if key is None else list(jax.random.split(key, count))
