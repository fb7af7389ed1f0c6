"""Othello games split into parts by whole game, with a game's symmetric copies kept together."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from toys.errors import InputError
from toys.worlds.othello.rules import PAD, Games, Othello
from toys.worlds.splits import Part, belongs, draws_for, first_copies

Tokens = Int[np.ndarray, "games moves"]
_ROUND, _MAX_IDLE_ROUNDS = 4096, 20


def canonical(world: Othello, tokens: Tokens | Array) -> Int[Array, "games moves"]:
    """Each game turned or mirrored to start on the lowest square that it can.

    Four symmetries keep the opening position, and each maps a first move to a different one.
    """
    grid = np.zeros(world.side**2, np.int32)
    grid[world.token_squares] = np.arange(1, world.moves + 1)
    square = grid.reshape(world.side, world.side)
    images = np.stack([square, square.T, square[::-1, ::-1], square[::-1, ::-1].T])
    maps = np.pad(images.reshape(4, -1)[:, world.token_squares], ((0, 0), (1, 0)))
    by_first_move = jnp.asarray(maps[maps.argmin(0)])
    return by_first_move[tokens[:, :1], tokens]


def sample_part(world: Othello, key: PRNGKeyArray, count: int) -> Games:
    """Random training games, under `jit`. Should too few be drawn, the rest are all padding."""
    games = world.sample(key, draws_for(count, "train"))
    wanted = belongs(canonical(world, games.tokens), "train")
    games = games._replace(tokens=jnp.where(wanted[:, None], games.tokens, PAD))
    order = jnp.argsort(~wanted)[:count]
    chosen: Games = jax.tree.map(lambda leaf: leaf[order], games)
    return chosen


def distinct_games(world: Othello, key: PRNGKeyArray, count: int, part: Part) -> Tokens:
    """Random games of one part, no two of which are copies."""
    found, idle = np.zeros((0, world.moves), np.uint8), 0
    while len(found) < count:
        if idle == _MAX_IDLE_ROUNDS:
            raise InputError(
                f"A board of side {world.side} gave only {len(found)} distinct {part} games, "
                f"and {count} are wanted."
            )
        key, round_key = jax.random.split(key)
        drawn = np.asarray(_draw(world, round_key), np.uint8)
        more = part_of(world, np.concatenate([found, drawn]), part)
        found, idle = more, 0 if len(more) > len(found) else idle + 1
    return found[:count]


def part_of(
    world: Othello, games: Tokens, part: Part | None, without: Tokens | None = None
) -> Tokens:
    """The distinct games that belong to a part, or to any; less the copies of those `without`."""
    skipped = 0 if without is None else len(without)
    games = games if without is None else np.concatenate([without, games])
    # In rounds of one size, so that it compiles once.
    padded = np.pad(games, ((0, -len(games) % _ROUND), (0, 0))).reshape(-1, _ROUND, world.moves)
    rounds = [jax.device_get(_sort(world, each, part)) for each in padded]
    forms, wanted = (np.concatenate(each)[: len(games)] for each in zip(*rounds, strict=True))
    index = first_copies(forms)
    return np.asarray(games[index[(index >= skipped) & wanted[index]]])


@partial(jax.jit, static_argnums=0)
def _draw(world: Othello, key: PRNGKeyArray) -> Array:
    return world.sample(key, _ROUND).tokens


@partial(jax.jit, static_argnums=(0, 2))
def _sort(world: Othello, tokens: Array, part: Part | None) -> tuple[Array, Array]:
    forms = canonical(world, tokens)
    return forms.astype(jnp.uint8), belongs(forms, part) if part else jnp.ones(len(forms), bool)
