import io
import json
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toys
from toys.worlds.maze.files import Written, as_line, on_lattice, read_mazes
from toys.worlds.maze.lattice import Lattice

SAMPLE = Path(__file__).resolve().parents[3] / "shared/data/maze/maze-dataset-sample.txt"
MAZE = Written([((0, 1), (0, 0)), ((1, 0), (0, 0)), ((0, 1), (1, 1))], [(1, 0), (0, 0), (0, 1)])
LINE = (
    "<ADJLIST_START> (0,1) <--> (0,0) ; (1,0) <--> (0,0) ; (0,1) <--> (1,1) ; <ADJLIST_END> "
    "<ORIGIN_START> (1,0) <ORIGIN_END> <TARGET_START> (0,1) <TARGET_END> "
    "<PATH_START> (1,0) (0,0) (0,1) <PATH_END>"
)
PATH = "(1,0) (0,0) (0,1)"


def saved(text, encoding="utf-8"):
    Path("mazes.txt").write_bytes(text.encode(encoding))
    return "mazes.txt"


def test_each_spelling_is_written_and_read():
    indexed = LINE.replace("(", "( ").replace(",", " , ").replace(")", " )")
    compass = LINE.replace(PATH, "NORTH EAST")
    written = [as_line(MAZE), as_line(MAZE, indexed=True), as_line(MAZE, compass=True)]
    assert written == [LINE, indexed, compass]
    others = [
        LINE.replace(PATH, "(1,0) NORTH EAST"),
        LINE.replace(PATH, "(1,0) (0,0) NORTH (0,1) EAST"),
        LINE.replace("; <ADJ", "; (1,0) <XX> (1,1) ; (0,0) <--> (0,1) <ADJ"),
        "<PADDING> " + LINE.replace(" ", ""),
    ]
    assert read_mazes(saved("\n".join(written + others))) == [MAZE] * 7


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_as_people_save_it_gives_the_clean_totals(encoding):
    text = f"Zoë's mazes\r\n\r\n{LINE.lower()}  \r\n# another\r\n\t{LINE}\r\n"
    assert toys.inspect(saved(text, encoding)) == {"mazes": 2, "edges": 6, "path_cells": 6}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (PATH, "(1,0) (1,1) (0,1)", r"the path goes through a wall from \(1, 0\) to \(1, 1\)"),
        (PATH, "EAST NORTH", "the path goes through a wall"),
        (PATH, "NORTH", r"the path joins \(1, 0\) to \(0, 0\)"),
        (PATH, f"{PATH} NORTH WEST", "the path's cells and its compass steps disagree"),
        (PATH, "UP", "'UP' is not a cell"),
        ("(1,1)", "(2,2)", "an edge joins .* not neighbours"),
        ("<--> (1,1)", "(1,1)", "an edge is not of the form"),
        ("<PATH_END>", "", "<PATH_END> is missing"),
        ("<PATH_END>", f"<PATH_END> {LINE}", "'<ADJLIST_START>' lies outside"),
    ],
)
def test_a_bad_maze_names_its_line(old, new, message):
    with pytest.raises(toys.InputError, match=f"mazes.txt: on line 3, {message}"):
        toys.inspect(saved(f"{LINE}\n\n{LINE.replace(old, new)}\n"))


@given(st.integers(0, len(LINE)), st.integers(0, 12), st.text("(),;<>-019 \nN", max_size=4))
def test_damage_gives_our_own_error_or_a_sound_maze(start, length, inserted):
    with suppress(toys.InputError):
        mazes = read_mazes(saved(LINE[:start] + inserted + LINE[start + length :]))
        assert read_mazes(saved("\n".join(map(as_line, mazes)))) == mazes


def test_mazes_too_large_for_a_grid_are_counted():
    larger = Written([((1, 2), (1, 1))], [(1, 1), (1, 2)])
    fitted, unfit = on_lattice([larger, MAZE, larger], Lattice(2))
    assert (fitted.layout.tolist(), fitted.path.tolist()) == ([[1, 0, 1, 1]], [[2, 0, 1, -1]])
    assert unfit == 2


@pytest.mark.skipif(not SAMPLE.exists(), reason="the sample is not distributed")
def test_maze_datasets_own_output():
    assert toys.inspect(SAMPLE) == {"mazes": 200, "edges": 5289, "path_cells": 1390}
    mazes = read_mazes(SAMPLE)
    assert list(map(as_line, mazes)) == SAMPLE.read_text().splitlines()
    solved, _ = on_lattice(mazes, Lattice(7))
    distances = jax.vmap(Lattice(7).distances)(solved.layout, solved.origin)
    assert np.array_equal(distances[np.arange(200), solved.target] + 1, solved.length)


def write_zanj(form):
    """Two copies of `MAZE` as maze-dataset saves them: an open way down, then an open way right."""
    layout, path = [[[1, 1], [0, 0]], [[1, 0], [0, 0]]], [[1, 0], [0, 0], [0, 1]]
    maze = {"connection_list": {"data": layout}, "solution": {"data": path}}
    minimal = {"maze_connection_lists": {"$ref": "c.npy"}, "maze_solution_lengths": [3, 3]}
    index = {
        "full": {"mazes": [maze, maze]},
        "long": {"mazes": {"$ref": "mazes.jsonl"}},
        "minimal": minimal | {"maze_solutions": {"data": [[*path, [77, 77]]] * 2}},
        "joined": minimal | {"maze_solutions_concat": {"data": path * 2}},
        "network": {"state_dict": {}},
    }[form]
    np.save(layouts := io.BytesIO(), np.array([layout] * 2, bool))
    with ZipFile("mazes.zanj", "w") as archive:
        archive.writestr("__zanj__.json", json.dumps(index))
        archive.writestr("mazes.jsonl", f"{json.dumps(maze)}\n" * 2)
        archive.writestr("c.npy", layouts.getvalue())
    return "mazes.zanj"


@pytest.mark.parametrize("form", ["full", "long", "minimal", "joined"])
def test_each_form_of_zanj_gives_the_mazes_of_the_text(form):
    assert toys.inspect(write_zanj(form)) == {"mazes": 2, "edges": 6, "path_cells": 6}
    for maze in read_mazes("mazes.zanj"):
        assert set(map(frozenset, maze.edges)) == set(map(frozenset, MAZE.edges))
        assert maze.path == MAZE.path
    with pytest.raises(toys.InputError, match=r"model\.checkpoint"):
        read_mazes(write_zanj("network"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PATH, "(1,0) (0,1)"),  # only forks
        (PATH, "FORWARD RIGHT"),
        ("<-->", "<XX>"),  # only walls
        ("<--> (0,0)", "<--> WEST"),
        ("(0,1) <--> (0,0)", "<--> (0,1) (0,0)"),
        ("<ORIGIN_START> (1,0) <ORIGIN_END>", "(1,0)"),
    ],
)
def test_another_tokeniser_is_named_as_the_cause(old, new):
    with pytest.raises(toys.InputError, match="another tokeniser") as refusal:
        read_mazes(saved(LINE.replace(old, new)))
    assert "through a wall" not in str(refusal.value)
