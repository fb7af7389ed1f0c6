"""How one block writes an edge down: its heads, its dictionary's latents, and their agreement."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from toys.analysis.batching import map_in_batches
from toys.analysis.dictionaries.feature_selection import Labelled, Selection, select_latents
from toys.analysis.dictionaries.sparse_autoencoder import SparseAutoencoder
from toys.analysis.probes.ridge import fit_ridge
from toys.models.sites import observe
from toys.models.transformer import Transformer
from toys.worlds.maze.lattice import NOWHERE, Lattice
from toys.worlds.maze.tokens import EDGE_TOKENS, by_slot
from toys.worlds.maze.words import Token

from ..mazes import BATCH, Problems
from ..network import cell_embeddings, patterns, read

Stream = Float[Array, "batch slots 4 width"]
OFFSETS = 8
_PREFERS = 0.25  # how much more attention an even head gives to even cells than to odd ones


class Listed(NamedTuple):
    """A row for each listed edge of some mazes."""

    stream: Float[np.ndarray, "count 4 width"]
    edge: Int[np.ndarray, " count"]
    turned: Int[np.ndarray, " count"]  # 1 if its higher cell was written first


class Code(NamedTuple):
    """The latents of each edge at one of its tokens, and their mean values on it."""

    token: int
    latents: Bool[np.ndarray, "edges latents"]
    typical: Float[np.ndarray, "edges 2 latents"]  # by the way round it is written
    live: Bool[np.ndarray, " latents"]


def site(block: int) -> str:
    return f"blocks.{block}.hook_resid_post"


@partial(jax.jit, static_argnums=0)
def list_stream(block: int, network: Transformer, problems: Problems) -> Stream:
    return by_slot(read(network, problems.prompts, site(block))[0])


def edges_of(lattice: Lattice, listing: Any) -> Int[np.ndarray, "*batch"]:
    """NOWHERE for an empty slot."""
    return np.asarray(lattice.edge_between[listing[..., 0], listing[..., 1]])


def _filled(values: np.ndarray, problems: Problems) -> np.ndarray:
    return np.asarray(values[problems.listing[..., 0] != NOWHERE])


def listed(lattice: Lattice, block: int, network: Transformer, problems: Problems) -> Listed:
    stream = map_in_batches(partial(list_stream, block, network), problems, BATCH)
    pairs = _filled(np.asarray(problems.listing), problems)
    turned = (pairs[:, 0] > pairs[:, 1]).astype(int)
    return Listed(_filled(stream, problems), edges_of(lattice, pairs), turned)


def probe_tokens(lattice: Lattice, fitted: Listed, test: Listed) -> Float[np.ndarray, " 4"]:
    """How often a least-squares probe names the edge, from each of its tokens."""
    probe = fit_ridge([(fitted.stream.swapaxes(0, 1), np.eye(len(lattice.ends))[fitted.edge])])
    scores = np.asarray(test.stream.swapaxes(0, 1) @ probe.weight + probe.bias)
    return np.asarray(np.mean(scores.argmax(-1) == test.edge, 1))


def encode(dictionary: SparseAutoencoder, stream: Any) -> Float[np.ndarray, "count latents"]:
    return np.asarray(map_in_batches(partial(_encode, dictionary), stream, 4096))


_encode = jax.jit(SparseAutoencoder.encode)


def select(
    lattice: Lattice,
    dictionary: SparseAutoencoder,
    sets: tuple[Listed, Listed],
    token: int,
    depth: int,
    *,
    firing: bool = False,
) -> Selection:
    """A decision tree for each edge. With `firing`, it sees only whether each latent is active."""

    def labelled(rows: Listed) -> Labelled:
        latents = encode(dictionary, rows.stream[:, token])
        return np.sign(latents) if firing else latents, rows.edge

    fitted, test = map(labelled, sets)
    return select_latents(fitted, test, len(lattice.ends), depth)


def code_of(dictionary: SparseAutoencoder, fitted: Listed, token: int, chosen: Selection) -> Code:
    active = encode(dictionary, fitted.stream[:, token])
    typical = _by_edge(active, fitted, len(chosen.latents)) * chosen.latents[:, None]
    return Code(token, chosen.latents, typical, active.max(0) > 0)


def whole_code(dictionary: SparseAutoencoder, fitted: Listed, code: Code) -> Code:
    """Every latent that is usually active on an edge, less those that nearly all edges share.

    A tree keeps the fewest latents that identify an edge. After an edit of those alone, the
    others go on carrying the old edge.
    """
    active, edges = encode(dictionary, fitted.stream[:, code.token]), len(code.latents)
    usual = _by_edge(active > 0, fitted, edges).max(1) > 0.5
    latents = usual & (usual[np.unique(fitted.edge)].mean(0) < 0.9)
    return code._replace(
        latents=latents, typical=_by_edge(active, fitted, edges) * latents[:, None]
    )


def _by_edge(values: np.ndarray, rows: Listed, edges: int) -> Float[np.ndarray, "edges 2 size"]:
    members = np.eye(2 * edges, dtype=np.float32)[2 * rows.edge + rows.turned]
    means = members.T @ values / np.maximum(members.sum(0), 1)[:, None]
    return np.asarray(means.reshape(edges, 2, -1))


@partial(jax.jit, static_argnums=0)
def _looking_back(block: int, network: Transformer, problems: Problems) -> Array:
    pattern = patterns(network, problems.prompts, block)[:, 0]
    time = np.arange(pattern.shape[-1])
    back = time[:, None, None] - time[:, None] == np.arange(OFFSETS)
    return by_slot(jnp.einsum("bhqk,qko->bqho", pattern, back.astype(np.float32)))


def connectivity(
    lattice: Lattice, block: int, network: Transformer, problems: Problems
) -> dict[str, Any]:
    """Mean attention by token and head: at each offset, and to the edge's earlier cells.

    `by-cell` is the attention to such a cell, by which cell it is. `by-parity` splits the `scores`
    by whether the cell's row and column add up to an even number.
    """
    back = _filled(
        map_in_batches(partial(_looking_back, block, network), problems, BATCH), problems
    )
    cells = np.eye(lattice.cells)[_filled(np.asarray(problems.listing), problems)]
    sums = np.zeros((len(EDGE_TOKENS), back.shape[2], lattice.cells))
    counts = np.zeros((len(EDGE_TOKENS), 1, lattice.cells))
    for token in range(len(EDGE_TOKENS)):
        for end, offset in enumerate((token + 2, token)):
            if offset:  # the second cell's attention to itself gathers nothing
                sums[token] += back[:, token, :, offset].T @ cells[:, end]
                counts[token] += cells[:, end].sum(0)
    by_parity = sums @ np.eye(2)[_parity(lattice)] / len(back)
    found = {"by-offset": back.mean(0), "scores": by_parity.sum(-1), "by-parity": by_parity}
    return found | {"by-cell": sums / np.maximum(counts, 1)}


def _parity(lattice: Lattice) -> Int[np.ndarray, " cells"]:
    return np.indices((lattice.side, lattice.side)).sum(0).ravel() % 2  # type: ignore[no-any-return]


def parity_heads(
    lattice: Lattice,
    validation: Float[np.ndarray, "heads cells"],
    test: Float[np.ndarray, "heads cells"],
) -> dict[str, Any]:
    """The heads that most prefer even cells and odd ones. The score is the weaker preference."""
    odd = _parity(lattice) == 1
    tried, scored = (x[:, ~odd].mean(1) - x[:, odd].mean(1) for x in (validation, test))
    pair = np.array([tried.argmax(), tried.argmin()])
    score = np.min(scored[pair] * [1, -1])
    return {"score": score, "found": score > _PREFERS, "heads": pair, "by-cell": test[pair]}


def ov_norms(
    lattice: Lattice, network: Transformer, block: int
) -> Float[np.ndarray, "heads cells"]:
    """The length of what each head would write, were it to read a cell's embedding alone."""
    attention, cells = network.blocks[block].attn, jnp.asarray(cell_embeddings(lattice, network))
    values = jnp.split(cells @ attention.inward.weight[...], 3, 1)[2]
    outward = attention.outward.weight[...].reshape(attention.heads, -1, cells.shape[1])
    written = values.reshape(len(cells), attention.heads, -1).swapaxes(0, 1) @ outward
    return np.linalg.norm(written, axis=-1)  # type: ignore[no-any-return]


@partial(jax.jit, static_argnums=0)
def _with_heads_swapped(
    block: int, network: Transformer, heads: Bool[Array, " heads"], pairs: tuple[Problems, Problems]
) -> tuple[Stream, Stream]:
    """For each pair's first maze, the heads write what they wrote for the second."""
    prompts, prefix = pairs[0].prompts, f"blocks.{block}"
    mask = prompts != Token.PADDING
    (other,) = read(network, pairs[1].prompts, f"{prefix}.attn.hook_z")

    def swap(z: Array) -> Array:
        return jnp.where(heads[:, None], other, z)

    sites, edit = (f"{prefix}.hook_attn_out", site(block)), {f"{prefix}.attn.hook_z": swap}
    written, stream = observe(network, prompts, mask, read=sites, edit=edit)[1].values()
    return by_slot(written), by_slot(stream)


def agreement(
    block: int,
    network: Transformer,
    dictionary: SparseAutoencoder,
    code: Code,
    heads: Bool[np.ndarray, " heads"],
    test: tuple[Problems, Listed],
) -> dict[str, Any]:
    """Whether an edge's latents point along what the heads write for it, and vanish without."""
    problems, rows = test
    others = jax.tree.map(lambda leaf: np.roll(leaf, 1, 0), problems)

    def run(swapped: np.ndarray) -> tuple[np.ndarray, Any]:
        function = partial(_with_heads_swapped, block, network, swapped)
        both = map_in_batches(function, (problems, others), BATCH)
        written, stream = (_filled(each[:, :, code.token], problems) for each in both)
        return written, np.sum(encode(dictionary, stream) * code.latents[rows.edge])

    (written, whole), (rest, without), (_, without_others) = map(
        run, (heads & False, heads, ~heads)
    )
    seen, by_heads = np.unique(rows.edge), _by_edge(written - rest, rows, len(code.latents))
    sides = code.typical @ np.asarray(dictionary.atoms), by_heads
    centred = (side[seen] - side[seen].mean((0, 1)) for side in sides)
    decoded, summed = (x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-30) for x in centred)
    cosines = np.einsum("etw,ftw->ef", decoded, summed) / 2
    same = np.eye(len(seen), dtype=bool)
    left = np.divide([without, without_others], whole) if whole else (np.nan, np.nan)
    found = {"same-edge": cosines[same].mean(), "other-edges": cosines[~same].mean()}
    return found | {"left": left[0], "left-by-others": left[1]}
