import jax
import numpy as np
import pytest
import torch
from torch.nn import functional

from toys.models.vision.convolutions import Convolution, Doubling, ResNet

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(2, 6, 8, 3)).astype(np.float32)


def tensor(array, *axes):
    return torch.tensor(np.asarray(array[...])).permute(*axes or [0])


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(3, 2, 1), (4, 2, 1), (5, 1, 2)])
def test_a_convolution_is_pytorchs(kernel, stride, padding):
    layer = Convolution(3, 5, kernel, stride, key=KEY)
    weights = tensor(layer.weight, 3, 2, 0, 1), tensor(layer.bias)
    expected = functional.conv2d(tensor(X, 0, 3, 1, 2), *weights, stride, padding)
    np.testing.assert_allclose(layer(X), expected.permute(0, 2, 3, 1), atol=1e-5)


def test_doubling_is_pytorchs_transposed_convolution():
    layer = Doubling(3, 5, key=KEY)
    weights = tensor(layer.weight, 0, 3, 1, 2), tensor(layer.bias)
    expected = functional.conv_transpose2d(tensor(X, 0, 3, 1, 2), *weights, 2, 1)
    np.testing.assert_allclose(layer(X), expected.permute(0, 2, 3, 1), atol=1e-5)


def test_the_resnet_has_resnet_50s_parameters():
    shapes = jax.eval_shape(lambda: ResNet(key=KEY))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == 23_508_032


def test_a_small_resnet_is_that_of_transformers_with_group_norms():
    from transformers import ResNetConfig, ResNetModel

    ours = jax.jit(lambda: ResNet(64, (2, 1), key=KEY))()
    theirs = ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[32, 64], depths=[2, 1]))
    parts = ([b.skip, b.narrow, b.mix, b.widen] for b in ours.blocks)
    layers = [ours.stem, *(layer for block in parts for layer in block if layer)]
    holders = [module for module in theirs.modules() if hasattr(module, "normalization")]
    for layer, holder in zip(layers, holders, strict=True):
        holder.convolution.weight.data = tensor(layer.weight, 3, 2, 0, 1)
        channels = holder.convolution.out_channels
        holder.normalization = torch.nn.GroupNorm(min(32, channels), channels)
    images = np.random.default_rng(0).random((2, 32, 32, 3), np.float32)
    expected = theirs(tensor(images, 0, 3, 1, 2)).pooler_output.detach().flatten(1)
    np.testing.assert_allclose(jax.jit(ResNet.__call__)(ours, images), expected, atol=1e-4)
