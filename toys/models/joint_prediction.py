"""Joint multi-token prediction: a light head that predicts later tokens from one hidden state."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.models.architecture import Architecture
from toys.models.attention import Attention, View
from toys.models.layers import normal
from toys.models.sites import NO_SITES, Sites
from toys.models.transformer import LayerNorm, Logits, Tokens, Transformer


class JointPredictor(nnx.Module):
    """A transformer, and a head that is used only in training. Calling it calls the transformer.

    From the final state at a position and the true tokens that follow, one attention layer predicts
    each of `horizon` further tokens. It sees no other state, so that one must hold the plan.
    """

    def __init__(self, architecture: Architecture, horizon: int, *, key: PRNGKeyArray) -> None:
        width, scale = architecture.width, architecture.weight_scale
        place_key, attention_key = jax.random.split(jax.random.fold_in(key, 1))
        self.transformer = Transformer(architecture, key=key)
        self.mix = nnx.Param(jnp.asarray(0.1))
        self.places = normal(place_key, (horizon + 1, width), architecture.embedding_scale)
        self.before, self.after = LayerNorm(width), LayerNorm(width)
        self.attention = Attention(
            width, architecture.heads, rotary=False, drop=0.0, key=attention_key, scale=scale
        )

    def __call__(self, tokens: Tokens, *, sites: Sites = NO_SITES) -> Logits:
        return self.transformer(tokens, sites=sites)

    def ahead(self, tokens: Tokens, last: int) -> Float[Array, "batch last offsets vocabulary"]:
        """At each of the `last` positions t and each offset j, the logits of token t + j + 1.

        Offset 0 is the transformer's own prediction.
        """
        network, offsets = self.transformer, jnp.arange(len(self.places[...]))
        states = network.stream(tokens)[:, -last:, None]
        index = jnp.minimum(jnp.arange(last)[:, None] + offsets, last - 1)
        given = jax.nn.one_hot(tokens[:, -last:][:, index], len(network.W_E)) @ network.W_E
        x = self.before(given + self.places[...] + self.mix[...] * states, NO_SITES)
        view = View(offsets[None], (offsets[:, None] >= offsets)[None])
        fetched = self.attention(jnp.concatenate(x), view, None, NO_SITES, None)[0].reshape(x.shape)
        later = self.after(states + fetched[:, :, 1:], NO_SITES)
        return jnp.asarray(network.unembed(jnp.concatenate([states, later], 2)), jnp.float32)
