"""Networks that the authors' maze-transformer library saved as `.zanj`, read without PyTorch.

The file holds their configuration, and their tensors under TransformerLens's names.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from toys.errors import InputError
from toys.files.archives import reading
from toys.files.zanj import Zanj
from toys.models.architecture import Architecture
from toys.models.pretrained.gpt_files import BUFFERS, from_tensors
from toys.models.transformer import Transformer
from toys.worlds.maze.tokens import QUESTION
from toys.worlds.maze.words import Token, vocabulary

from .mazes import world_of
from .settings import Shared


def load_zanj(s: Shared, expected: Architecture, added_edges: int) -> Transformer:
    """The network in `model.checkpoint`, with its own context and its tokens in our order.

    The cells of a larger grid than the world's come last in the vocabulary. The context must
    have room for `added_edges` more than a maze has.
    """
    with reading(s.model.checkpoint, "model.checkpoint") as path:
        config, tensors = _read(path)
        _check_sizes(s, config["model_cfg"], tensors)
        order = _token_order(s, config)
        tensors["embed.W_E"] = tensors["embed.W_E"][order]
        for name in tensors.keys() & {"unembed.W_U", "unembed.b_U"}:
            tensors[name] = tensors[name][..., order]
        prefix = [Token.PADDING] * s.model.padding + [Token.ADJLIST_START] * s.model.start_token
        context = len(tensors["pos_embed.W_pos"])
        _check_context(s, context, len(prefix), added_edges)
        shape = replace(
            expected, vocabulary=len(order), context=context, prefix=tuple(map(int, prefix))
        )
        return from_tensors(tensors, shape)


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    file = Zanj(path)
    if "state_dict" not in file.index:
        raise InputError("it holds no model. maze-dataset saves its mazes as .zanj too")
    entries = file.index["state_dict"].items()
    tensors = {name: file.array(entry) for name, entry in entries if not name.endswith(BUFFERS)}
    return file.index["zanj_model_config"], tensors


def _check_sizes(s: Shared, config: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    if config["act_fn"] != "gelu":
        raise InputError(f"its activation function is {config['act_fn']}, and ours is gelu")
    if "pos_embed.W_pos" not in tensors:
        raise InputError("it has no learned positions, and only such checkpoints can be read")
    theirs = {
        "layers": config["n_layers"],
        "width": config["d_model"],
        "heads": len(tensors["blocks.0.attn.W_Q"]),
        "mlp_width": len(tensors["blocks.0.mlp.b_in"]),
    }
    needed = [f"model.{k}={size}" for k, size in theirs.items() if size != getattr(s.model, k)]
    if s.model.positions != ("learned",):
        needed.append("model.positions=learned")
    if needed:
        raise InputError(f"it needs the settings {' '.join(needed)}")


def _token_order(s: Shared, config: dict[str, Any]) -> list[int]:
    """The file's id of each of our tokens, and then its other ids."""
    # Early versions of the library kept the vocabulary with the data set.
    theirs = (config.get("maze_tokenizer") or config["dataset_cfg"])["token_arr"]
    ours = vocabulary(s.world.side)
    if not set(vocabulary(1)) <= set(theirs):
        raise InputError("its tokeniser does not give each cell one token, such as (0,0)")
    if missing := [token for token in ours if token not in theirs]:
        raise InputError(f"it has no token for the cell {missing[0]}. Lower world.side")
    others = [token for token in theirs if token not in ours]
    return [theirs.index(token) for token in ours + others]


def _check_context(s: Shared, context: int, prefix: int, added_edges: int) -> None:
    world = world_of(s.world)
    edges = min(world.most_edges + added_edges, len(world.lattice.ends))
    needed = prefix + 1 + 4 * edges + QUESTION + world.lattice.cells
    if needed > context:
        advice = "model.padding" if needed - s.model.padding <= context else "world.side"
        raise InputError(
            f"its context of {context} tokens is shorter than the {needed} that these mazes "
            f"may take. Lower {advice}"
        )
