"""Convolutional layers and image encoders. Images are channels last, from 0 to 1."""

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.models.layers import normal, uniform
from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread

Maps = Float[Array, "batch rows columns channels"]
Features = Float[Array, "batch width"]
_LAYOUT = ("NHWC", "HWIO", "NHWC")


def _convolve(x: Maps, weight: Array, stride: int) -> Maps:
    padding = [((len(weight) - 1) // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(
        spread(x), weight, (stride,) * 2, padding, None, None, _LAYOUT
    )


class Convolution(nnx.Module):
    """A convolution that is padded so that the stride alone shrinks an even side."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, *, key: PRNGKeyArray
    ) -> None:
        weight_key, bias_key = jax.random.split(key)
        self.stride, fan_in = stride, kernel**2 * inputs
        self.weight = uniform(weight_key, (kernel, kernel, inputs, outputs), fan_in)
        self.bias = uniform(bias_key, (outputs,), fan_in)

    def __call__(self, x: Maps) -> Maps:
        return _convolve(x, self.weight[...], self.stride) + self.bias[...]


class Doubling(nnx.Module):
    """A 4x4 transposed convolution of stride 2, which doubles the side.

    It is one matmul and a sum of overlapping patches, since XLA's own is slow on a CPU.
    """

    def __init__(self, inputs: int, outputs: int, *, key: PRNGKeyArray) -> None:
        weight_key, bias_key = jax.random.split(key)
        self.weight = uniform(weight_key, (inputs, 4, 4, outputs), 16 * outputs)
        self.bias = uniform(bias_key, (outputs,), 16 * outputs)

    def __call__(self, x: Maps) -> Maps:
        (batch, rows, columns, inputs), total = x.shape, jnp.zeros(())
        for down, right in ((0, 0), (0, 1), (1, 0), (1, 1)):
            quarter = self.weight[:, 2 * down : 2 * down + 2, 2 * right : 2 * right + 2]
            block = x.reshape(-1, inputs) @ quarter.reshape(inputs, -1)
            shift = (0, 0), (down, 1 - down), (right, 1 - right), (0, 0)
            total += jnp.pad(block.reshape(batch, rows, columns, -1), shift)
        total = total.reshape(batch, rows + 1, columns + 1, 2, -1).swapaxes(2, 3)
        image = total.reshape(batch, 2 * rows + 2, 2 * columns + 2, -1)
        return image[:, 1:-1, 1:-1] + self.bias[...]


class ConvEncoder(nnx.Module):
    """Four 3x3 ReLU convolutions, of which three halve the side, and mean pooling.

    Sites: `layers.N` and `features`.
    """

    def __init__(self, width: int, *, key: PRNGKeyArray) -> None:
        channels = pairwise((3, width // 4, width // 2, width, width))
        sizes = zip(channels, (2, 2, 2, 1), jax.random.split(key, 4), strict=True)
        self.layers = nnx.List([Convolution(*c, 3, stride, key=k) for c, stride, k in sizes])
        for layer in self.layers:  # He's scale, or the biases drown out a small sprite
            layer.weight[...] *= 6**0.5
            layer.bias[...] *= 0

    def __call__(self, x: Maps, *, sites: Sites = NO_SITES) -> Features:
        for index, layer in enumerate(self.layers):
            x = sites(f"layers.{index}", jax.nn.relu(layer(x)))
        return sites("features", x.mean((1, 2)))


class _Normed(nnx.Module):
    """A convolution and group normalisation, which unlike batch normalisation keeps no state."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, *, key: PRNGKeyArray
    ) -> None:
        self.stride, self.groups = stride, min(32, outputs & -outputs)
        self.weight = normal(key, (kernel, kernel, inputs, outputs), (2 / outputs) ** 0.5 / kernel)
        self.gain, self.bias = nnx.Param(jnp.ones(outputs)), nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Maps) -> Maps:
        x = _convolve(x, self.weight[...], self.stride)
        grouped = x.reshape(len(x), -1, self.groups, x.shape[-1] // self.groups)
        normed = jax.nn.standardize(grouped, (1, 3), variance=grouped.var((1, 3), keepdims=True))
        return normed.reshape(x.shape) * self.gain[...] + self.bias[...]


class _Bottleneck(nnx.Module):
    def __init__(self, inputs: int, inner: int, stride: int, *, key: PRNGKeyArray) -> None:
        keys, outputs = jax.random.split(key, 4), 4 * inner
        self.narrow = _Normed(inputs, inner, 1, 1, key=keys[0])
        self.mix = _Normed(inner, inner, 3, stride, key=keys[1])
        self.widen = _Normed(inner, outputs, 1, 1, key=keys[2])
        same = inputs == outputs
        self.skip = None if same else _Normed(inputs, outputs, 1, stride, key=keys[3])

    def __call__(self, x: Maps) -> Maps:
        change = self.widen(jax.nn.relu(self.mix(jax.nn.relu(self.narrow(x)))))
        return jax.nn.relu(change + (self.skip(x) if self.skip else x))


class ResNet(nnx.Module):
    """ResNet-50, by default. `width` is that of its features. Sites: `blocks.N` and `features`."""

    def __init__(
        self, width: int = 2048, depths: Sequence[int] = (3, 4, 6, 3), *, key: PRNGKeyArray
    ) -> None:
        keys, first = iter(jax.random.split(key, 1 + sum(depths))), width >> len(depths) + 1
        self.stem, inputs = _Normed(3, first, 7, 2, key=next(keys)), first
        self.blocks = nnx.List[_Bottleneck]()
        for stage, depth in enumerate(depths):
            for index in range(depth):
                stride = 2 if stage and not index else 1
                self.blocks.append(_Bottleneck(inputs, first << stage, stride, key=next(keys)))
                inputs = 4 * first << stage

    def __call__(self, x: Maps, *, sites: Sites = NO_SITES) -> Features:
        x = nnx.max_pool(jax.nn.relu(self.stem(x)), (3, 3), (2, 2), ((1, 1), (1, 1)))
        for index, block in enumerate(self.blocks):
            x = sites(f"blocks.{index}", block(x))
        return sites("features", x.mean((1, 2)))
