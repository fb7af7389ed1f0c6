from pathlib import Path

import jax
import numpy as np
import pytest

from toys.errors import InputError
from toys.worlds.maze.files import on_lattice, read_mazes
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.tokens import tokenise
from toys.worlds.notation import Symbols
from toys.worlds.othello.files import read_games
from toys.worlds.othello.rules import Othello


@pytest.mark.parametrize("world", [Othello(4), Othello(8), Mazes(11), Symbols(30), Symbols(200)])
def test_every_token_comes_back_from_its_text(world):
    tokens = np.random.default_rng(0).permutation(len(world.vocabulary))
    words = world.decode(tokens)
    for text in (words, " ".join(words), ",\n".join(words)):
        np.testing.assert_array_equal(world.encode(text), tokens)
    assert world.decode([tokens, tokens]) == [words, words]


@pytest.mark.parametrize("text", ["f5 d6 c3", "F5D6C3", "f5, d6, pass, c3", ["f5", "d6", "c3"]])
def test_moves_get_the_tokens_that_a_file_of_them_does(text):
    Path("game.txt").write_text("f5d6c3")
    np.testing.assert_array_equal(Othello(8).encode(text), read_games("game.txt")[0, :3])


def test_a_decoded_maze_is_that_maze_to_the_reader_of_files():
    world, key = Mazes(4), jax.random.key(0)
    maze = jax.tree.map(lambda each: each[0], world.sample(key, 1))
    tokens = tokenise(world, key, maze)
    Path("maze.txt").write_text(text := " ".join(world.decode(tokens)))
    read, _ = on_lattice(read_mazes("maze.txt"), world.lattice)
    np.testing.assert_array_equal(read.layout[0], maze.layout)
    np.testing.assert_array_equal(world.encode(text.lower().replace(",", " , ")), tokens)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Othello(8).encode("f5 d4"), "no token 'd4'"),
        (lambda: Othello(6).encode("h8"), "no token 'h8'"),
        (lambda: Mazes(3).encode("(0,0) <--> (3,0)"), r"no token '\(3,0\)'"),
        (lambda: Symbols(3).encode("abd"), "no token 'd'"),
        (lambda: Symbols(3).decode([-1]), "from 0 to 2"),
        (lambda: Symbols(3).decode([0.5]), "whole numbers"),
    ],
)
def test_another_worlds_words_and_tokens_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
