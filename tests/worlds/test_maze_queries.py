from functools import partial

import jax
import numpy as np
import pytest

from toys.worlds.maze.files import on_lattice, read_mazes
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.queries import pack
from toys.worlds.maze.words import Token, vocabulary

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("world", "room"), [(Mazes(4, "kruskal"), 60), (Mazes(4, "forkless"), None)], ids=str
)
def test_the_trunk_and_any_whole_question_make_a_line_of_maze_datasets_text(world, room, tmp_path):
    layouts = jax.jit(partial(world.sample, count=30))(KEY).layout
    packed = jax.jit(jax.vmap(partial(pack, world, room=room)))(jax.random.split(KEY, 30), layouts)
    words, lines, owners = np.array(vocabulary(4)), [], []
    for index, (trunk, next_in_trunk, tokens, labels, starts, in_path) in enumerate(
        zip(*jax.device_get(packed), strict=True)
    ):
        real = trunk != Token.PADDING
        assert (next_in_trunk[~real] == Token.PADDING).all()
        assert next_in_trunk[real].tolist() == [*trunk[real][1:], tokens[0]]
        assert not in_path[tokens == Token.PADDING].any()
        for question in np.split(np.arange(len(tokens)), np.flatnonzero(starts)[1:]):
            assert np.array_equal(tokens[question][1:], labels[question][:-1])
            started = np.cumsum(tokens[question] == Token.PATH_START) > 0
            assert np.array_equal(in_path[question], started)
            if labels[question[-1]] == Token.PATH_END:
                lines.append(" ".join(words[[*trunk[real], *tokens[question], Token.PATH_END]]))
                owners.append(index)
    (tmp_path / "mazes.txt").write_text("\n".join(lines))
    # The reader refuses a path that misses its ends or crosses a wall.
    read, _ = on_lattice(read_mazes(tmp_path / "mazes.txt"), world.lattice)
    assert np.array_equal(read.layout, layouts[np.array(owners)])
    assert len(set(lines)) > 100 if room else len(lines) == 30
