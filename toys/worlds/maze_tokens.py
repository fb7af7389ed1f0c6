"""A solved maze as maze-dataset's tokens, with one token per cell and cells in row order."""

from enum import IntEnum

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from toys.worlds.lattices import NOWHERE
from toys.worlds.mazes import Mazes, Solved


class Token(IntEnum):
    """Cell c is token `len(Token) + c`."""

    ADJLIST_START = 0
    ADJLIST_END = 1
    TARGET_START = 2
    TARGET_END = 3
    ORIGIN_START = 4
    ORIGIN_END = 5
    PATH_START = 6
    PATH_END = 7
    CONNECTOR = 8
    SEMICOLON = 9
    PADDING = 10


def vocabulary(side: int) -> list[str]:
    spelled = {Token.CONNECTOR: "<-->", Token.SEMICOLON: ";"}
    cells = [f"({row},{column})" for row in range(side) for column in range(side)]
    return [spelled.get(token, f"<{token.name}>") for token in Token] + cells


def tokenise(world: Mazes, key: PRNGKeyArray, maze: Solved) -> Int[Array, " length"]:
    """One maze, with its edges shuffled and turned at random, and padding after its path."""
    ends, first_cell = jnp.asarray(world.lattice.ends), len(Token)
    # Sorting (closed, random, edge) packed in one word is much faster than an argsort.
    edge_bits, noise = len(ends).bit_length(), jax.random.bits(key, (len(ends),))
    ranks = noise >> edge_bits + 1 << edge_bits | jnp.arange(len(ends), dtype=jnp.uint32)
    ranks |= (~maze.layout).astype(jnp.uint32) << 31
    order = jnp.sort(ranks)[: world.most_edges] & 2**edge_bits - 1
    turned = noise[order] & 1
    one, other = (first_cell + ends[order, side] for side in (turned, 1 - turned))
    columns = jnp.broadcast_arrays(one, Token.CONNECTOR, other, Token.SEMICOLON)
    edges = jnp.stack(columns, 1).ravel()

    question = [Token.ADJLIST_END, Token.ORIGIN_START, first_cell + maze.origin, Token.ORIGIN_END]
    question += [Token.TARGET_START, first_cell + maze.target, Token.TARGET_END, Token.PATH_START]
    path = jnp.append(maze.path, NOWHERE)
    after = jnp.where(jnp.arange(len(path)) == maze.length, Token.PATH_END, Token.PADDING)
    rest = jnp.append(jnp.array(question), jnp.where(path == NOWHERE, after, first_cell + path))

    listed = 4 * maze.layout.sum()
    body = jnp.pad(edges, (0, len(rest)))
    body = jnp.where(jnp.arange(len(body)) < listed, body, Token.PADDING)
    body = jax.lax.dynamic_update_slice(body, rest, (listed,))
    return jnp.where(maze.length > 0, jnp.append(Token.ADJLIST_START, body), Token.PADDING)
