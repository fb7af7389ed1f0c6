import json
import struct
from pathlib import Path

import numpy as np
import pytest

import toys
from toys.worlds.othello.files import read_games
from toys.worlds.othello.rules import Othello

SAMPLE = Path(__file__).resolve().parents[3] / "shared/data/othello/wthor-2024-sample.pgn"
WIPE_OUT = "e6f4e3f6g5d6e7f5c5"  # a shortest game: Black takes all 13 discs
GAMES = [["f5", "d6", "c3"], ["d3", "c5"]]
PGN = (
    '[Event "Zoë [a1]"]\n[Result "3-3"]\n1. F5 {not b2} D6\n2. C3 3-3\n\n[Event "B"]\n1. D3 C5 *\n'
)


def wtb(games, side=8):
    header = struct.pack("<4xI2xHB3x", len(games), 2024, side)
    moves = (bytes(10 * int(m[1]) + "abcdefgh".index(m[0]) + 1 for m in game) for game in games)
    return header + b"".join(struct.pack("<8x60s", each) for each in moves)


def saved(content, name="games.txt"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", "f5d6c3\nd3c5"),
        ("spaced.txt", "\n F5 D6, c3 \r\n\r\nD3\tC5\r\n"),
        ("numbered.txt", "1. f5 d6\n2. c3\n1. d3 c5\n"),
        ("plain.pgn", PGN),
        ("bom é.pgn", PGN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("wide.pgn", PGN.encode("utf-16")),
        ("latin.pgn", PGN.encode("latin-1")),
        ("binary.WTB", wtb(GAMES)),
    ],
    ids=lambda value: value if "." in str(value)[-4:] else "",
)
def test_every_form_gives_the_same_games(name, content):
    tokens = read_games(saved(content, name))
    squares = [Othello(8).token_squares[row[row > 0] - 1].tolist() for row in tokens]
    assert squares == [[37, 43, 18], [19, 34]]
    assert np.shape(tokens) == (2, 60)


def test_totals_tell_finished_games_from_unfinished():
    expected = {"games": 2, "moves": 10, "passes": 0, "unfinished": 1, "black_discs": 13 + 4}
    assert toys.inspect(saved(f"{WIPE_OUT}\nf5")) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "f5d6\nf5d6a1", "move 3 of game 2, a1, is illegal"),
        ("a.txt", "f5d4", "move 2 of game 1, d4, is illegal"),
        ("a.txt", WIPE_OUT + "a1", "move 10 of game 1"),
        ("a.txt", "f5\nf5 z9", "'z9' on line 2"),
        ("a.txt", "\n", "no games"),
        ("a.wtb", wtb(GAMES)[:-1], "promises 152 bytes"),
        ("a.wtb", wtb(GAMES, side=10), "side 10"),
        ("a.wtb", wtb([["f5", "a9"]]), "move 2 of game 1 is not a square"),
    ],
    ids=range(8),
)
def test_faults_are_located(name, content, message):
    with pytest.raises(toys.InputError, match=message):
        read_games(saved(content, name))


@pytest.mark.skipif(not SAMPLE.exists(), reason="the WTHOR sample is not distributed")
def test_tournament_games_have_open_spiels_totals(toys_command):
    found = json.loads(toys_command("inspect", SAMPLE, "--json").stdout)
    assert list(found.values()) == [1000, 59_849, 1446, 0, 31_715]
