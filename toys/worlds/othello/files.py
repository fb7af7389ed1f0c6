"""Real 8x8 games from a file, each replayed to check its moves."""

from pathlib import Path

import jax
import numpy as np
from jaxtyping import Int

from toys.errors import InputError
from toys.files.reading import as_text, parse_file
from toys.worlds.othello import notations
from toys.worlds.othello.rules import PAD, Othello

_WORLD = Othello(8)
_REPLAY_BATCH = 4096
_NOT_READ = (".npz", ".pt", ".pth", ".pkl", ".pickle", ".gz", ".zip", ".json", ".parquet", ".xlsx")


def read_games(path: str | Path, *, letter_is_row: bool = False) -> Int[np.ndarray, "games 60"]:
    """A file's games as padded tokens. Every move is checked; a game may be unfinished.

    A move's letter is its column unless `letter_is_row`. An array has no letters, and is unchanged.
    """
    tokens = _read(path)[0]
    if letter_is_row and Path(path).suffix.lower() != ".npy":
        rows, columns = np.divmod(_WORLD.token_squares, 8)
        mirrored = 1 + np.searchsorted(_WORLD.token_squares, 8 * columns + rows)
        tokens = np.array([PAD, *mirrored], tokens.dtype)[tokens]
    return tokens


def totals(path: str | Path) -> dict[str, int]:
    """Counts of games, moves, passes, unfinished games, and black discs on the last boards."""
    return _read(path)[1]


def _read(path: str | Path) -> tuple[np.ndarray, dict[str, int]]:
    def parse(content: bytes) -> tuple[np.ndarray, dict[str, int]]:
        tokens = _tokenise(_games(content, Path(path).suffix.lower()))
        return tokens, _replay(tokens)

    return parse_file(path, "games", parse)


def _games(content: bytes, suffix: str) -> notations.Games:
    if suffix in _NOT_READ:
        raise InputError(f"it is a {suffix} file. {notations.FORMS}")
    if suffix == ".wtb":
        return notations.from_wtb(content)
    if suffix == ".npy":
        return notations.from_npy(content)
    text = as_text(content)
    if suffix == ".ggf" or "(;GM[" in text[:1000]:
        return notations.from_ggf(text)
    return notations.from_table(text) if suffix in (".csv", ".tsv") else notations.from_text(text)


def _tokenise(games: list[bytearray]) -> np.ndarray:
    if not games:
        raise InputError(f"it holds no games. {notations.FORMS}")
    token_of = np.full(64, PAD, np.uint8)
    token_of[_WORLD.token_squares] = np.arange(1, _WORLD.moves + 1)
    tokens = np.full((len(games), _WORLD.moves), PAD, np.uint8)
    for index, squares in enumerate(games):
        played = token_of[np.frombuffer(squares, np.uint8)]
        # The centre has no token, and a 61st move no place, so a replay would miss both.
        played[_WORLD.moves :] = PAD
        if not played.all():
            move = int(played.argmin())
            raise _illegal(index, move, squares[move])
        tokens[index, : len(played)] = played
    return tokens


def _replay(tokens: np.ndarray) -> dict[str, int]:
    sums = np.zeros(3, int)
    for start in range(0, len(tokens), _REPLAY_BATCH):
        batch = tokens[start : start + _REPLAY_BATCH]
        # Padded to one of two sizes, so that it seldom compiles.
        size = _REPLAY_BATCH if len(tokens) > 64 else 64
        padded = np.pad(batch, ((0, size - len(batch)), (0, 0)))
        illegal, counts = (np.asarray(part)[: len(batch)] for part in _tally(padded))
        if illegal.any():
            game, move = np.argwhere(illegal)[0]
            raise _illegal(start + game, move, _WORLD.token_squares[batch[game, move] - 1])
        sums += counts.sum(0)
    found = [len(tokens), int(np.count_nonzero(tokens)), *sums.tolist()]
    return dict(zip(("games", "moves", "passes", "unfinished", "black_discs"), found, strict=True))


@jax.jit
def _tally(tokens: jax.Array) -> tuple[jax.Array, jax.Array]:
    games = _WORLD.replay(tokens)
    same_mover = games.black_moved[:, 1:] == games.black_moved[:, :-1]
    passes = same_mover & (games.tokens[:, 1:] != PAD)
    counts = passes.sum(1), games.after.legal.any()[:, -1], games.after.black.count()[:, -1]
    return games.illegal, jax.numpy.stack(counts, axis=1)


def _illegal(game: int, move: int, square: int) -> InputError:
    name = f"{'abcdefgh'[square % 8]}{square // 8 + 1}"
    return InputError(f"move {move + 1} of game {game + 1}, {name}, is illegal")
