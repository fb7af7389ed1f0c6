"""Many questions about one edge list, laid end to end for `Transformer.branch`.

One path has about five labels to the list's sixty tokens or more. Sharing the list among several
questions leaves each the same sequence, and makes a label several times cheaper.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.lattice import Layout
from toys.worlds.maze.tokens import ASKED, answer, ask, list_edges, prompt
from toys.worlds.maze.words import Token

_USUAL_LENGTH = ASKED + 4  # short, so that the questions seldom run out before the room does


class Queries(NamedTuple):
    """An edge list with several questions. A label is the next token, or else padding."""

    trunk: Int[Array, "*batch shared"]  # up to <ORIGIN_START>
    trunk_labels: Int[Array, "*batch shared"]
    tokens: Int[Array, "*batch room"]
    labels: Int[Array, "*batch room"]
    starts: Bool[Array, "*batch room"]
    in_path: Bool[Array, "*batch room"]  # the label is a path's cell or its end


def pack(world: Mazes, key: PRNGKeyArray, layout: Layout, room: int | None) -> Queries:
    """Independent questions fill `room` tokens, and the last may be cut. None asks a single one."""
    list_key, ends_key = jax.random.split(key)
    count = 1 if room is None else room // _USUAL_LENGTH + 1
    mazes = jax.vmap(world.pose, (0, None))(jax.random.split(ends_key, count), layout)
    rows = jnp.hstack([jax.vmap(ask)(mazes.origin, mazes.target), jax.vmap(answer)(mazes.path)])

    slots, lengths = jnp.arange(room or rows.shape[1] - 1), ASKED + mazes.length
    stops = lengths.cumsum()
    row = jnp.minimum((slots[:, None] >= stops).sum(1), count - 1)
    used = (slots < stops[-1]) & layout.any()
    place = jnp.where(used, slots - (stops - lengths)[row], 0)
    tokens, labels = (jnp.where(used, rows[row, place + ahead], Token.PADDING) for ahead in (0, 1))

    listing = list_edges(world.lattice, list_key, layout, world.most_edges)
    whole = prompt(listing, mazes.origin[0], mazes.target[0])
    trunk, following = whole[:-ASKED], whole[1 : 1 - ASKED]
    following = jnp.where(following == Token.PADDING, Token.ADJLIST_END, following)
    following = jnp.where((trunk != Token.PADDING) & layout.any(), following, Token.PADDING)
    return Queries(trunk, following, tokens, labels, place == 0, place >= ASKED - 1)
