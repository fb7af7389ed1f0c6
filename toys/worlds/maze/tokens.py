"""A solved maze as maze-dataset's tokens."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray, Shaped

from toys.worlds.maze.generators import Mazes, Solved
from toys.worlds.maze.lattice import NOWHERE, Lattice, Layout
from toys.worlds.maze.words import FIRST_CELL, Token

QUESTION = 8  # tokens of a prompt after its edge list
ASKED = 6  # of those, the ones from the origin to <PATH_START>
# Where a causal model could keep an edge: the four tokens from its second cell on.
EDGE_TOKENS = ("second", "semicolon", "next-first", "next-connector")
EDGE_SPAN = slice(3, -ASKED)
Cell = Int[Array, ""]
Listing = Int[Array, "slots 2"]  # each edge's cells as written, or NOWHERE


def list_edges(lattice: Lattice, key: PRNGKeyArray, layout: Layout, slots: int) -> Listing:
    """The open edges, shuffled and turned at random, and then empty slots.

    A key orders all the lattice's edges, so opening one leaves the others in their order.
    """
    ends = jnp.asarray(lattice.ends)
    # Sorting (closed, random, edge) packed in one word is much faster than an argsort.
    edge_bits, noise = len(ends).bit_length(), jax.random.bits(key, (len(ends),))
    ranks = noise >> edge_bits + 1 << edge_bits | jnp.arange(len(ends), dtype=jnp.uint32)
    ranks |= (~layout).astype(jnp.uint32) << 31
    order = jnp.sort(ranks)[:slots] & 2**edge_bits - 1
    turned = noise[order] & 1
    cells = jnp.stack([ends[order, turned], ends[order, 1 - turned]], 1)
    return jnp.where(layout[order, None], cells, NOWHERE)


def prompt(listing: Listing, origin: Cell, target: Cell) -> Int[Array, " length"]:
    """The tokens up to <PATH_START>. An empty slot is padding, so every slot keeps its place."""
    one, other = FIRST_CELL + listing.T
    edges = jnp.stack(jnp.broadcast_arrays(one, Token.CONNECTOR, other, Token.SEMICOLON), 1)
    edges = jnp.where(listing[:, :1] == NOWHERE, Token.PADDING, edges).ravel()
    parts = Token.ADJLIST_START, edges, Token.ADJLIST_END, Token.ORIGIN_START, ask(origin, target)
    return jnp.hstack(parts)


def ask(origin: Cell, target: Cell) -> Int[Array, " 6"]:
    """The end of a prompt, from the origin on."""
    ends = FIRST_CELL + origin, Token.ORIGIN_END, Token.TARGET_START, FIRST_CELL + target
    return jnp.array([*ends, Token.TARGET_END, Token.PATH_START])


def answer(path: Int[Array, " cells"]) -> Int[Array, " cells+1"]:
    """A path's cells, <PATH_END> and padding."""
    length, path = (path != NOWHERE).sum(), jnp.append(path, NOWHERE)
    after = jnp.where(jnp.arange(len(path)) == length, Token.PATH_END, Token.PADDING)
    return jnp.where(path == NOWHERE, after, FIRST_CELL + path)


def drop_padding(tokens: Int[Array, " length"]) -> Int[Array, " length"]:
    """Moves a prompt's padding to just before the origin, so the last edge has four tokens too."""
    order = jnp.argsort(tokens[:-ASKED] == Token.PADDING, stable=True)
    return jnp.append(tokens[order], tokens[-ASKED:])


def by_slot(values: Shaped[Array, "batch time *rest"]) -> Shaped[Array, "batch slots 4 *rest"]:
    """Regroup a value per token by edge, with the `EDGE_TOKENS` of each. Needs `drop_padding`."""
    return values[:, EDGE_SPAN].reshape(len(values), -1, len(EDGE_TOKENS), *values.shape[2:])


def tokenise(world: Mazes, key: PRNGKeyArray, maze: Solved) -> Int[Array, " length"]:
    """One maze, with its edges shuffled and turned at random, and padding after its path."""
    listing = list_edges(world.lattice, key, maze.layout, world.most_edges)
    tokens = jnp.append(prompt(listing, maze.origin, maze.target), answer(maze.path))
    rest, listed = tokens[1 + 4 * len(listing) :], 1 + 4 * maze.layout.sum()
    tokens = jnp.where(jnp.arange(len(tokens)) < listed, tokens, Token.PADDING)
    tokens = jax.lax.dynamic_update_slice(tokens, rest, (listed,))
    return jnp.where(maze.length > 0, tokens, Token.PADDING)
