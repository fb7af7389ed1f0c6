"""An Othello position, with what a model predicts, holds or attends to there."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from toys.errors import InputError
from toys.plotting.boards import othello_board
from toys.plotting.views import common
from toys.worlds.othello.boards import BLACK, WHITE, swapped_for_white
from toys.worlds.othello.rules import PAD, Othello


def show_board(
    world: Othello,
    games: Any,
    *,
    index: int = 0,
    position: int | None = None,
    logits: Any = None,
    reading: Any = None,
    relative: bool = True,
    attention: Any = None,
    head: int | None = None,
    ax: Any = None,
) -> Figure:
    """The board after a move, with its legal moves. By default, after the first game's last move.

    `games` is a sample, tokens, or moves such as "f5 d6 c3". `index` picks the game from it and
    from every other array. Squares are shaded by the next move's probability under `logits`, or by
    the `attention` that a head pays to each move; without a `head`, by the mean of all.

    With a probe's `reading`, the discs are the likeliest under it, and those that are not the
    game's are outlined. Its classes are empty, yours and mine; or empty, white and black if it is
    not `relative`.
    """
    if logits is not None and attention is not None:
        raise InputError("Squares are shaded by logits or by attention. Give one of them.")
    tokens = common.sequence_of(world, games, "tokens", index)
    position, squares = common.last_position(tokens, PAD, position), world.side**2
    colours, legal, black_to_move = _after(world, tokens[: position + 1])
    shade, bar, drawn = np.zeros(squares), None, colours
    if reading is not None:
        rows = common.one_example(reading, 3, index, "A reading")
        if rows.shape[1:] != (squares, 3):
            raise InputError(
                f"A reading is [time, {squares} squares, 3 classes], not {rows.shape}."
            )
        likeliest = jnp.asarray(common.pick(rows, position, "positions in the reading").argmax(1))
        drawn = np.asarray(swapped_for_white(likeliest, jnp.asarray(black_to_move or not relative)))
    if logits is not None:
        shade[world.token_squares] = common.next_token(logits, index, position, world.moves + 1)[1:]
        bar = "Probability of the next move"
    if attention is not None:
        paid = common.attention_from(attention, index, head, position)
        by_token = np.bincount(tokens[: position + 1], paid, world.moves + 1)
        shade[world.token_squares], bar = by_token[1:], "Attention"
    view = common.View(ax, 3.2)
    with view.chart(legend=2) as chart:
        mover = "Black" if black_to_move else "White"
        state = f"{mover} to play" if legal.any() else "the game is over"
        panel = chart.panel(f"After {world.decode(tokens[position])}: {state}")
        outlined = {"changed": drawn != colours, "changed_label": "Not as in the game"}
        image = othello_board(panel, drawn, legal, shade, most=shade.max() or 1, **outlined)
        if bar:
            chart.colour_bar(image, bar)
    return view.figure


def _after(world: Othello, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The colours, the legal squares and whether Black is to play, after some moves."""
    padded = np.pad(tokens[: world.moves], (0, max(world.moves - len(tokens), 0)))  # compiles once
    game = _replay(world, padded[None].astype(np.int32))
    if (illegal := np.flatnonzero(game.illegal[0])).size:
        move = illegal[0]
        raise InputError(f"Move {move + 1}, {world.decode(tokens[move])}, is illegal.")
    end = game.after
    white, black, legal = (
        np.asarray(b.squares(world.side))[0, -1] for b in (end.white, end.black, end.legal)
    )
    return WHITE * white + BLACK * black, legal, bool(end.black_to_move[0, -1])


_replay = jax.jit(Othello.replay, static_argnums=0)
