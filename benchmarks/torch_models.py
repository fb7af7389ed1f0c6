"""The four training jobs in PyTorch. Each model's `forward` takes a batch and gives its loss.

`from_ours` lays our arrays, by dotted path, out as the model's own parameters.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from toys.models.architecture import Architecture
from toys_experiments.othello.network import architecture

Arrays = Mapping[str, np.ndarray]
_IGNORED = -100


def _masked_cross_entropy(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    labels = labels.masked_fill(~mask, _IGNORED)
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def _linear(ours: Arrays, name: str, theirs: str) -> dict[str, np.ndarray]:
    return {f"{theirs}.weight": ours[f"{name}.weight"].T, f"{theirs}.bias": ours[f"{name}.bias"]}


def _norm(ours: Arrays, name: str) -> dict[str, np.ndarray]:
    return {f"{name}.weight": ours[f"{name}.gain"], f"{name}.bias": ours[f"{name}.bias"]}


class Baseline(nn.Module):  # type: ignore[misc]
    def from_ours(self, ours: Arrays) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def optimizer(self, train: Any) -> Any:
        options = {"lr": train.learning_rate, "weight_decay": train.weight_decay}
        return torch.optim.AdamW(self.parameters(), fused=True, **options)


class Copier(Baseline):
    def __init__(self, s: Any) -> None:
        super().__init__()
        self.start, width = s.task.symbols, s.model.width
        self.embedding = nn.Embedding(s.task.symbols + 2, width)
        self.gru = nn.GRU(width, width)
        self.readout = nn.Linear(width, s.task.symbols)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        states, _ = self.gru(self.embedding(tokens.T))
        memory = states[lengths - 1, torch.arange(len(tokens))]
        fed = functional.pad(tokens[:, :-1], (1, 0), value=self.start)
        states, _ = self.gru(self.embedding(fed.T), memory[None])
        mask = torch.arange(tokens.shape[1])[:, None] < lengths
        return _masked_cross_entropy(self.readout(states), tokens.T, mask)

    def from_ours(self, ours: Arrays) -> dict[str, np.ndarray]:
        return _linear(ours, "readout", "readout") | {
            "embedding.weight": ours["embedding"],
            "gru.weight_ih_l0": ours["drive.weight"].T,
            "gru.bias_ih_l0": ours["drive.bias"],
            "gru.weight_hh_l0": ours["weight"].T,
            "gru.bias_hh_l0": ours["bias"],
        }


class _Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int, mlp_width: int) -> None:
        super().__init__()
        self.heads, self.ln1, self.ln2 = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.inward, self.outward = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, mlp_width), nn.Linear(mlp_width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.inward(self.ln1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        z = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.outward(z.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.ln2(x))))


class Gpt(Baseline):
    def __init__(self, m: Architecture) -> None:
        super().__init__()
        self.embed = nn.Embedding(m.vocabulary, m.width)
        self.pos_embed = nn.Parameter(torch.zeros(m.context, m.width))
        self.blocks = nn.ModuleList(_Block(m.width, m.heads, m.mlp_width) for _ in range(m.layers))
        self.ln_final, self.unembed = nn.LayerNorm(m.width), nn.Linear(m.width, m.vocabulary)

    def read(self, tokens: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits, and the residual stream after each block."""
        x, streams = self.embed(tokens) + self.pos_embed[: tokens.shape[1]], []
        for block in self.blocks:
            streams.append(x := block(x))
        return self.unembed(self.ln_final(x)), streams

    def forward(self, tokens: Tensor, following: Tensor, scored: Tensor) -> Tensor:
        return _masked_cross_entropy(self.read(tokens)[0], following, scored)

    def initialise(self, embedding_scale: float, weight_scale: float) -> None:
        for table in (self.embed.weight, self.pos_embed):
            nn.init.normal_(table, std=embedding_scale)
        for layer in self._linear_layers():
            nn.init.normal_(layer.weight, std=weight_scale)
            nn.init.zeros_(layer.bias)

    def authors_optimizer(self, train: Any) -> Any:
        """minGPT's AdamW, which decays only the linear layers' weights."""
        decayed = [layer.weight for layer in self._linear_layers()]
        others = [each for each in self.parameters() if all(each is not w for w in decayed)]
        groups = [{"params": decayed}, {"params": others, "weight_decay": 0.0}]
        betas = 0.9, getattr(train, "second_moment", 0.95)
        return torch.optim.AdamW(groups, betas=betas, weight_decay=train.weight_decay, fused=True)

    def _linear_layers(self) -> list[Any]:
        return [each for each in self.modules() if isinstance(each, nn.Linear)]

    def from_ours(self, ours: Arrays) -> dict[str, np.ndarray]:
        found = {"embed.weight": ours["embed"], "pos_embed": ours["pos_embed"]}
        for block in (f"blocks.{index}" for index in range(len(self.blocks))):
            found |= _norm(ours, f"{block}.ln1") | _norm(ours, f"{block}.ln2")
            for name in ("attn.inward", "attn.outward", "up", "down"):
                found |= _linear(ours, f"{block}.{name}", f"{block}.{name.removeprefix('attn.')}")
        return found | _norm(ours, "ln_final") | _linear(ours, "unembed", "unembed")


class Tables(Baseline):
    def __init__(self, s: Any) -> None:
        super().__init__()
        concepts = max(s.world.concepts)
        self.embedding = nn.Embedding(3**concepts, concepts)
        self.unembedding = nn.Linear(concepts, 2**concepts, bias=False)

    def forward(self, contexts: Tensor, tokens: Tensor) -> Tensor:
        return functional.cross_entropy(self.unembedding(self.embedding(contexts)), tokens)

    def from_ours(self, ours: Arrays) -> dict[str, np.ndarray]:
        return {f"{name}.weight": ours[name] for name in ("embedding", "unembedding")}

    def optimizer(self, train: Any) -> Any:
        return torch.optim.SGD(self.parameters(), train.learning_rate, fused=True)


class ConvNet(Baseline):
    def __init__(self, s: Any) -> None:
        super().__init__()
        width = s.model.width
        channels = 3, width // 4, width // 2, width, width
        self.layers = nn.ModuleList(
            nn.Conv2d(channels[i], channels[i + 1], 3, stride, padding=1)
            for i, stride in enumerate((2, 2, 2, 1))
        ).to(memory_format=torch.channels_last)
        self.heads = nn.Linear(width, 2 * s.world.values)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        x = images.permute(0, 3, 1, 2)
        for layer in self.layers:
            x = layer(x).relu_()
        logits = self.heads(x.mean((2, 3))).reshape(labels.numel(), -1)
        return 2 * functional.cross_entropy(logits, labels.flatten())

    def from_ours(self, ours: Arrays) -> dict[str, np.ndarray]:
        found = _linear(ours, "heads", "heads")
        for layer in (f"layers.{index}" for index in range(len(self.layers))):
            found[f"{layer}.weight"] = ours[f"encoder.{layer}.weight"].transpose(3, 2, 0, 1)
            found[f"{layer}.bias"] = ours[f"encoder.{layer}.bias"]
        return found


MODELS: dict[str, Any] = {
    "gru": Copier,
    "transformer": lambda s: Gpt(architecture(s)),
    "lookup": Tables,
    "convnet": ConvNet,
}
