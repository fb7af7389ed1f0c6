"""Whole games that open-spiel played, written in each notation, must give open-spiel's totals."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyspiel
import pytest

import toys
from toys.worlds.othello.files import read_games

PASS, CENTRE = 64, (27, 28, 35, 36)


def play(seed):
    state, choose = pyspiel.load_game("othello").new_initial_state(), random.Random(seed).choice
    while not state.is_terminal():
        state.apply_action(choose(state.legal_actions()))
    return state.history(), int(sum(state.observation_tensor(0)[64:128]))


HISTORIES, BLACK_DISCS = zip(*map(play, range(12)), strict=True)
SQUARES = [[action for action in history if action != PASS] for history in HISTORIES]
TOTALS = {
    "games": len(HISTORIES),
    "moves": sum(map(len, SQUARES)),
    "passes": sum(history.count(PASS) for history in HISTORIES),
    "unfinished": 0,
    "black_discs": sum(BLACK_DISCS),
}


def name(action):
    return "pa" if action == PASS else f"{'abcdefgh'[action % 8]}{action // 8 + 1}"


MOVES = [[*map(name, game)] for game in SQUARES]
LINES = ["".join(moves) for moves in MOVES]


def wthor_pgn(moves):
    turns = (f"{n // 2 + 1}. {' '.join(moves[n : n + 2]).upper()}" for n in range(0, len(moves), 2))
    tags = '[Event "Open - 2024"]\n[Date "2024"]\n[Black "A"]\n[White "B"]\n[Result "32-32"]\n'
    return tags + "\n".join(turns) + "\n"


def ggf(history):
    moves = "".join(f"{'BW'[n % 2]}[{name(action)}/1.5/0.2]" for n, action in enumerate(history))
    board = f"{'-------- ' * 3}---O*--- ---*O--- {'-------- ' * 3}*"
    return f"(;GM[Othello]PB[b4]PW[w]TY[8]BO[8 {board}]{moves};)"


TEXTS = {
    "wthor.pgn": "\n".join(map(wthor_pgn, MOVES)),
    "games.ggf": "\n".join(map(ggf, HISTORIES)),
    "ggf.txt": "".join(map(ggf, HISTORIES)),
    "passes.txt": "\n".join("".join(map(name, history)) for history in HISTORIES),
    "moves;.txt": "\n".join(";".join(moves) + ";" for moves in MOVES),
    "turns;.txt": "\n".join(
        "; ".join(map(" ".join, zip(m[::2], [*m[1::2], ""], strict=False))) for m in MOVES
    ),
    "games;.txt": ";".join(LINES),
    "remarks.txt": "# From the club\n" + "\n".join(f"{line} ; a good one" for line in LINES),
    "list.txt": "\n".join(f"{n}. {line}" for n, line in enumerate(LINES, 1)),
    "list).txt": "\n".join(f"{n}) {' '.join(moves)}" for n, moves in enumerate(MOVES, 1)),
    "list#.txt": "\n".join(f"#{n} {line}" if n else line for n, line in enumerate(LINES)),
    "pandas.csv": pd.DataFrame({"player": "b4, Zoë", "moves": LINES}).to_csv(),
    "excel.csv": pd.DataFrame({"game": LINES, "score": 1.5}).to_csv(sep=";", decimal=","),
    "quoted.csv": "moves\n" + "\n".join(f'"{line}"' for line in LINES),
    "cells.csv": "\n".join(map(",".join, MOVES)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("file", TEXTS)
def test_every_notation_gives_open_spiels_totals(file):
    assert TOTALS["passes"]
    Path(file).write_text(TEXTS[file], encoding="utf-8")
    assert toys.inspect(file) == TOTALS


def padded(rows, padding):
    return np.array([row + [padding] * (60 - len(row)) for row in rows])


def as_tokens(rows):
    return padded([[1 + each - sum(c < each for c in CENTRE) for each in row] for row in rows], 0)


def test_arrays_of_tokens_and_of_squares_give_the_same_games():
    games = [*SQUARES, SQUARES[0][:7]]
    np.save("int.npy", as_tokens(games).astype(np.int8))
    np.save("string.npy", padded(games, -100))
    for file in ("int.npy", "string.npy"):
        assert np.array_equal(read_games(file), as_tokens(games))


def test_lis_networks_read_the_letter_as_the_row():
    Path("games.txt").write_text("\n".join(["f5", *LINES]))
    tokens = read_games("games.txt", letter_is_row=True)
    assert tokens[0, 0] == 41  # square 44 in othello_world
    theirs = [[8 * "abcdefgh".index(m[0]) + int(m[1]) - 1 for m in moves] for moves in MOVES]
    assert np.array_equal(tokens[1:], as_tokens(theirs))
    np.save("games.npy", tokens)
    assert np.array_equal(read_games("games.npy", letter_is_row=True), tokens)


def test_moves_are_never_dropped_in_silence():
    Path("games.txt").write_text(f"{LINES[0]}\n# {LINES[1]}")
    with pytest.warns(UserWarning, match="taken for a comment"):
        assert toys.inspect("games.txt")["games"] == 1
    Path("games.txt").write_text(f"{LINES[0]}\n2024-01-05;{LINES[1]}")
    with pytest.raises(toys.InputError, match="line 2 is not a move"):
        toys.inspect("games.txt")


def test_other_forms_are_refused_with_those_that_we_read():
    np.save("ragged.npy", np.array([[20], [20, 19]], object))
    Path("games.pickle").write_bytes(b"\x80\x04")
    Path("words.txt").write_text("Title\nno moves here")
    for file in ("ragged.npy", "games.pickle", "words.txt"):
        with pytest.raises(toys.InputError, match=r"We read transcripts.*GGF"):
            toys.inspect(file)
    Path("games.ggf").write_text(ggf(HISTORIES[0]).replace("---O*---", "--*O*---"))
    with pytest.raises(toys.InputError, match="usual 8x8 position"):
        toys.inspect("games.ggf")
