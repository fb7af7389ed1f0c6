import jax
import numpy as np
import pytest

from toys import InputError
from toys.worlds.othello.rules import PAD, Othello
from toys.worlds.othello.splits import canonical, distinct_games, part_of, sample_part

SMALL = Othello(4)  # whose games repeat all the time
KEY = jax.random.key(0)


def copies(world, tokens):
    """The game under each symmetry of the opening, by coordinates."""
    token_of, last = {square: i + 1 for i, square in enumerate(world.token_squares)}, world.side - 1
    places = [divmod(world.token_squares[token - 1], world.side) for token in tokens if token]
    images = [[(r, c), (c, r), (last - r, last - c), (last - c, last - r)] for r, c in places]
    padding = (PAD,) * (world.moves - len(places))
    return [
        tuple(token_of[world.side * r + c] for r, c in image) + padding
        for image in zip(*images, strict=True)
    ]


def classes(games):
    return [min(copies(SMALL, tokens)) for tokens in np.asarray(games)]


@pytest.mark.parametrize("side", [4, 8])
def test_the_canonical_form_is_the_least_copy(side):
    world = Othello(side)
    games = distinct_games(world, KEY, 50, "train")
    assert list(map(tuple, np.asarray(canonical(world, games)))) == [
        min(copies(world, tokens)) for tokens in games
    ]


def test_parts_share_no_game_and_no_copy_whatever_the_seed():
    test, validation = (
        classes(distinct_games(SMALL, jax.random.key(seed), 1000, part))
        for seed, part in enumerate(("test", "validation"))
    )
    games = jax.jit(sample_part, static_argnums=(0, 2))(SMALL, KEY, 4000)
    assert len(set(test)) == len(set(validation)) == 1000
    assert games.tokens[:, 0].all()
    train = set(classes(games.tokens))
    assert 1500 < len(train) < 4000
    assert not set(test) & set(validation)
    assert not train & {*test, *validation}
    replayed = jax.jit(SMALL.replay)(games.tokens)
    assert jax.tree.all(jax.tree.map(np.array_equal, replayed, games))


def test_a_file_is_split_whole_and_loses_its_copies():
    world = Othello(8)
    games = np.concatenate([distinct_games(world, KEY, 100, p) for p in ("train", "test")])
    mirrored = np.array([copies(world, tokens)[3] for tokens in games], np.uint8)
    file = np.concatenate([games, mirrored, games])
    assert np.array_equal(part_of(world, file, None), games)
    assert np.array_equal(part_of(world, file, "test"), games[100:])
    assert np.array_equal(part_of(world, file, "train", without=mirrored[:30]), games[30:100])


def test_asking_for_more_games_than_exist_ends():
    with pytest.raises(InputError, match="gave only 1"):
        distinct_games(SMALL, KEY, 5000, "test")
