"""Reading a PyTorch GPT's weights, in minGPT's layout or TransformerLens's."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from toys.errors import InputError
from toys.files.tensors import read_tensors
from toys.models.architecture import Architecture, Norm
from toys.models.transformer import Transformer

Tensors = Mapping[str, np.ndarray]
BUFFERS = (".attn.mask", ".attn.IGNORE")  # these hold no learned value
_WRAPPERS = re.compile(r"\b(module|_orig_mod)\.")  # what DataParallel and torch.compile add


def load_gpt(path: str | Path, expected: Architecture) -> Transformer:
    """The file's model, which must have the expected sizes.

    No file records its activation function, and minGPT's does not record its heads.
    """
    try:
        return from_tensors(_read_tensors(Path(path).expanduser()), expected)
    except (InputError, OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot load {path}: {reason}.") from None


def from_tensors(tensors: Tensors, expected: Architecture) -> Transformer:
    """The model in a state dictionary. An `InputError` gives a reason that ends a sentence."""
    left = {name: tensor for name, tensor in tensors.items() if not name.endswith(BUFFERS)}
    try:
        if "tok_emb.weight" in left:
            weights = _from_mingpt(left)
        elif "embed.W_E" in left:
            weights = _from_transformer_lens(left)
        else:
            raise InputError(
                "it has neither minGPT's tok_emb.weight nor TransformerLens's embed.W_E"
            )
        if left:
            raise InputError(f"it has {next(iter(left))}, which this transformer has no place for")
        model = _fill(expected, weights)
        _check_norms(tensors, expected.norm)
        return model
    except KeyError as error:
        raise InputError(f"it lacks {error.args[0]}") from None


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    content = read_tensors(path)
    if not all(isinstance(value, np.ndarray) for value in content.values()):
        raise InputError("it is not a state dictionary of tensors alone, as `state_dict()` gives")
    return {_WRAPPERS.sub("", name): array.astype(np.float32) for name, array in content.items()}


def _check_norms(tensors: Tensors, norm: Norm) -> None:
    """A file does not say which norm it used, but its parameters rule some out."""
    gains, biases = (
        any(re.search(rf"ln\w+\.({each})$", name) for name in tensors)
        for each in ("w|weight", "b|bias")
    )
    if gains and not biases and norm != "rms":
        raise InputError("its norms have gains and no biases, as RMS norms do. Set model.norm=rms")
    if biases and norm != "layer":
        raise InputError("its norms have biases, as LayerNorm does. Set model.norm=layer")
    if not gains and norm == "layer":
        # Folding a LayerNorm into the weights that read it centres them.
        weight = tensors["blocks.0.mlp.W_in"]
        if np.abs(weight.mean(0)).max() > 1e-2 * weight.std():
            warnings.warn(
                "The checkpoint has no norm parameters, and no LayerNorm was folded into its "
                "weights. It is run with LayerNorm. If it was trained with RMS norms or with none, "
                "set model.norm, or every number will be wrong.",
                stacklevel=1,
            )


def _blocks(tensors: Tensors) -> list[str]:
    found = {int(match[1]) for name in tensors if (match := re.match(r"blocks\.(\d+)\.", name))}
    return [f"blocks.{index}." for index in range(len(found))]


def _from_mingpt(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    """Takes from `tensors` what it uses. PyTorch's matrices are [outputs, inputs]."""
    take, head = tensors.pop, tensors["head.weight"]
    weights = {"embed": take("tok_emb.weight"), "pos_embed": take("pos_emb")[0]}
    weights |= {"unembed.weight": take("head.weight").T, "unembed.bias": np.zeros(len(head))}
    weights |= {"ln_final.gain": take("ln_f.weight"), "ln_final.bias": take("ln_f.bias")}
    for block in _blocks(tensors):
        for part in ("weight", "bias"):
            inward = [take(f"{block}attn.{name}.{part}").T for name in ("query", "key", "value")]
            weights[f"{block}attn.inward.{part}"] = np.concatenate(inward, -1)
            for ours, theirs in (("attn.outward", "attn.proj"), ("up", "mlp.0"), ("down", "mlp.2")):
                weights[f"{block}{ours}.{part}"] = take(f"{block}{theirs}.{part}").T
        for norm in (f"{block}ln1", f"{block}ln2"):
            weights |= {
                f"{norm}.gain": take(f"{norm}.weight"),
                f"{norm}.bias": take(f"{norm}.bias"),
            }
    return weights


def _from_transformer_lens(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    """Takes from `tensors` what it uses. A norm's gain and bias may have been folded away."""
    take, (vocabulary, width) = tensors.pop, tensors["embed.W_E"].shape
    weights: dict[str, Any] = {"heads": len(tensors["blocks.0.attn.W_Q"])}
    weights |= {"embed": take("embed.W_E"), "pos_embed": take("pos_embed.W_pos")}
    weights["unembed.weight"] = take("unembed.W_U")
    weights["unembed.bias"] = take("unembed.b_U", np.zeros(vocabulary))
    norms = ["ln_final"]
    for block in _blocks(tensors):
        norms += [f"{block}ln1", f"{block}ln2"]
        matrices = np.concatenate([take(f"{block}attn.W_{name}") for name in "QKV"])
        biases = np.concatenate([take(f"{block}attn.b_{name}") for name in "QKV"])
        weights[f"{block}attn.inward.weight"] = matrices.swapaxes(0, 1).reshape(width, -1)
        weights[f"{block}attn.inward.bias"] = biases.ravel()
        weights[f"{block}attn.outward.weight"] = take(f"{block}attn.W_O").reshape(-1, width)
        weights[f"{block}attn.outward.bias"] = take(f"{block}attn.b_O")
        for ours, theirs in (("up", "in"), ("down", "out")):
            weights[f"{block}{ours}.weight"] = take(f"{block}mlp.W_{theirs}")
            weights[f"{block}{ours}.bias"] = take(f"{block}mlp.b_{theirs}")
    for norm in norms:
        weights[f"{norm}.gain"] = take(f"{norm}.w", np.ones(width))
        weights[f"{norm}.bias"] = take(f"{norm}.b", np.zeros(width))
    return weights


def _fill(expected: Architecture, weights: Mapping[str, Any]) -> Transformer:
    vocabulary, width = weights["embed"].shape
    sizes = {
        "vocabulary": vocabulary,
        "context": len(weights["pos_embed"]),
        "layers": len(_blocks(weights)),
        "width": width,
        "heads": weights.get("heads", expected.heads),
        "mlp_width": len(weights["blocks.0.up.bias"]),
        "positions": "learned",
    }
    if different := [name for name, size in sizes.items() if size != getattr(expected, name)]:
        theirs = ", ".join(f"{name} {sizes[name]}" for name in different)
        ours = ", ".join(str(getattr(expected, name)) for name in different)
        raise InputError(f"its model has {theirs}, but the settings ask for {ours}")

    def weight(path: Any, shape: jax.ShapeDtypeStruct) -> np.ndarray:
        name = jax.tree_util.keystr(path[:-1], simple=True, separator=".")
        array = np.ascontiguousarray(weights[name], np.float32)
        if array.shape != shape.shape:
            raise InputError(f"its {name} has shape {array.shape}, not {shape.shape}")
        if not np.isfinite(array).all():
            raise InputError(f"its {name} is not finite")
        return array

    shapes = jax.eval_shape(lambda: Transformer(expected, key=jax.random.key(0)))
    model: Transformer = jax.tree.map_with_path(weight, shapes)
    return model
