"""Real 8x8 games from PGN, WTHOR's binary `.wtb`, or plain transcripts such as `f5d6c3`."""

import re
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Int

from toys.errors import InputError
from toys.files.reading import as_text, parse_file
from toys.worlds.othello.rules import PAD, Othello

_WORLD = Othello(8)
_REPLAY_BATCH = 4096
_WTB_HEADER, _WTB_RECORD, _WTB_MOVES_AT = 16, 68, 8
_WORDS = re.compile(
    r"""(?P<square>[a-h][ \t]*[1-8])
      | (?P<newline>\n)
      | (?P<tag>\[[ \t]*(?P<name>\w+)[ \t]*"[^\n]*?"[ \t]*\])
      | (?P<ignored>[^\S\n]+ | \{[^}]*\} | [;\#%][^\n]*
                    | 1/2-1/2 | \d+[-:]\d+ | pass | \$\d+ | [-,*!?])
      | (?P<bracket>[()])
      | (?P<number>\d+\.+)
      | (?P<unknown>\S{1,20})""",
    re.VERBOSE | re.IGNORECASE,
)


def read_games(path: str | Path) -> Int[np.ndarray, "games 60"]:
    """A file's games as padded tokens. Every move is checked; a game may be unfinished."""
    return _read(path)[0]


def totals(path: str | Path) -> dict[str, int]:
    """Counts of games, moves, passes, unfinished games, and black discs on the last boards."""
    return _read(path)[1]


def _read(path: str | Path) -> tuple[np.ndarray, dict[str, int]]:
    def parse(content: bytes) -> tuple[np.ndarray, dict[str, int]]:
        binary = Path(path).suffix.lower() == ".wtb"
        tokens = _tokenise(_from_wtb(content) if binary else _from_text(as_text(content)))
        return tokens, _replay(tokens)

    return parse_file(path, "games", parse)


def _after_title(text: str) -> int:
    """The first line is a title if it holds words, and is no game with a slip in it."""
    line = re.match(r"\s*([^\n]*)", text)
    assert line
    start = line[1][:200].lower()
    like_a_game = re.match(r"[\[{(]|(1\.\s*)?(c4|d3|e6|f5)", start)
    if like_a_game or len(re.findall("[a-h][1-8]", start)) > 2:
        return 0
    return line.end() if any(word["unknown"] for word in _WORDS.finditer(start)) else 0


def _from_text(text: str) -> list[bytearray]:
    """Games begin at their tags; failing those, at move number 1; failing that, on each line."""
    games = [bytearray()]
    tags: set[str] = set()
    numbered, depth = False, 0
    for word in _WORDS.finditer(text, _after_title(text)):
        kind, written = word.lastgroup, word.group().lower()
        if kind == "bracket" or depth:  # a variation: moves that were not played
            depth += (written == "(") - (written == ")")
            continue
        if kind == "square":
            games[-1].append(8 * (int(written[-1]) - 1) + ord(written[0]) - ord("a"))
        elif kind == "tag":
            if games[-1] or word["name"].lower() in tags:
                games.append(bytearray())
                tags.clear()
            tags.add(word["name"].lower())
        elif kind == "unknown":
            line = text.count("\n", 0, word.start()) + 1
            raise InputError(f"{word.group()!r} on line {line} is not a move")
        elif games[-1] and (written == "1." or (kind == "newline" and not (tags or numbered))):
            games.append(bytearray())
        numbered |= kind == "number"
    if depth:
        raise InputError(f"the brackets of a variation in game {len(games)} do not match")
    return games if games[-1] or tags else games[:-1]


def _from_wtb(content: bytes) -> list[bytearray]:
    count = int.from_bytes(content[4:8], "little")
    if len(content) >= _WTB_HEADER and content[12] not in (0, 8):  # 0 also means 8
        raise InputError(f"its board has side {content[12]}, and only 8 is supported")
    if len(content) != (size := _WTB_HEADER + count * _WTB_RECORD):
        raise InputError(f"its header promises {size} bytes, but it has {len(content)}")
    games = []
    for number, start in enumerate(range(_WTB_HEADER, size, _WTB_RECORD), 1):
        codes = content[start + _WTB_MOVES_AT : start + _WTB_RECORD].rstrip(b"\0")
        places = [divmod(code, 10) for code in codes]
        for move, (row, column) in enumerate(places, 1):
            if not (1 <= row <= 8 and 1 <= column <= 8):
                raise InputError(f"move {move} of game {number} is not a square")
        games.append(bytearray(8 * (row - 1) + column - 1 for row, column in places))
    return games


def _tokenise(games: list[bytearray]) -> np.ndarray:
    if not games:
        raise InputError("it holds no games")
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
        # Padded to one size, so that it compiles once.
        padded = np.pad(batch, ((0, _REPLAY_BATCH - len(batch)), (0, 0)))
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
