"""Networks around an image encoder: a classifier of several concepts, and an image-text model."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.models.architecture import Architecture
from toys.models.layers import Linear
from toys.models.sites import NO_SITES, Sites, observe
from toys.models.transformer import Transformer
from toys.models.vision.convolutions import ConvEncoder, Features, Maps, ResNet

Encoder = ConvEncoder | ResNet


class Classifier(nnx.Module):
    """A linear head for each concept. Its sites are the encoder's."""

    def __init__(
        self, encoder: Encoder, width: int, values: Sequence[int], *, key: PRNGKeyArray
    ) -> None:
        self.encoder, self.values = encoder, tuple(values)
        self.heads = Linear(width, sum(values), key=key)

    def __call__(self, x: Maps, *, sites: Sites = NO_SITES) -> list[Float[Array, "batch values"]]:
        return jnp.split(self.heads(self.encoder(x, sites=sites)), np.cumsum(self.values)[:-1], 1)

    def read(self, x: Maps) -> Int[Array, "batch concepts"]:
        return jnp.column_stack([logits.argmax(1) for logits in self(x)])


class ImageText(nnx.Module):
    """Images and captions as unit vectors in one space, as in CLIP."""

    def __init__(
        self, encoder: Encoder, width: int, text: Architecture, *, key: PRNGKeyArray
    ) -> None:
        keys = jax.random.split(key, 3)
        self.encoder, self.reader = encoder, Transformer(text, key=keys[0])
        self.from_image = Linear(width, text.width, key=keys[1])
        self.from_text = Linear(text.width, text.width, key=keys[2])
        self.log_scale = nnx.Param(jnp.log(jnp.float32(10)))

    def image(self, x: Maps, *, sites: Sites = NO_SITES) -> Features:
        return _unit(self.from_image(self.encoder(x, sites=sites)))

    def text(self, tokens: Int[Array, "batch time"], mask: Bool[Array, "batch time"]) -> Features:
        (stream,) = observe(self.reader, tokens, mask, read="ln_final.hook_normalized")[1].values()
        return _unit(self.from_text(stream.mean(1, where=mask[..., None])))

    def logits(self, images: Features, texts: Features) -> Float[Array, "images texts"]:
        return jnp.exp(self.log_scale[...]) * images @ texts.T


def _unit(x: Features) -> Features:
    return x * jax.lax.rsqrt(jnp.square(x).sum(-1, keepdims=True) + 1e-12)
