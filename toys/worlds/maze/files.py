"""maze-dataset's `.zanj` files, and its text, which has a maze on each line."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from toys.errors import InputError
from toys.files.archives import reading
from toys.files.reading import as_text, parse_file
from toys.files.zanj import Zanj
from toys.worlds.maze.generators import Solved
from toys.worlds.maze.lattice import NOWHERE, STEPS, Lattice

Cell = tuple[int, int]
_SECTIONS = ("ADJLIST", "ORIGIN", "TARGET", "PATH")
_CELL = re.compile(r"\(\s*([0-9]{1,6})\s*,\s*([0-9]{1,6})\s*\)")
_WORD = re.compile(rf"{_CELL.pattern}|<[^<>\s]*>|;|[^\s;<(]+|\S")
_COMPASS = {step: name for name, step in STEPS.items()}
_FORMS = (
    "If another tokeniser wrote it, save the mazes with MazeDataset.save('mazes.zanj'). In text, "
    "we read only edges such as (0,0) <--> (0,1), with a path of every cell or compass step"
)


class _WallError(InputError):
    """A fault of the maze itself, which no tokeniser explains."""


class Written(NamedTuple):
    """A maze as a file gives it: its open edges and a path, by row and column."""

    edges: list[tuple[Cell, Cell]]
    path: list[Cell]


def holds_mazes(content: bytes) -> bool:
    """Whether a file's start looks like maze-dataset's text."""
    return b"<ADJLIST_START>" in content[: 2**16].replace(b"\0", b"").upper()  # in any encoding


def read_mazes(path: str | Path) -> list[Written]:
    """Read a file of maze-dataset's.

    Every maze is checked. Its path must join its ends, but need not be the shortest.
    """
    if Path(path).suffix.lower() == ".zanj":
        with reading(path, "mazes") as file:
            return _from_zanj(Zanj(file))
    return parse_file(path, "mazes", _from_text)


def totals(path: str | Path) -> dict[str, int]:
    """Counts of a file's mazes, open edges and path cells."""
    mazes = read_mazes(path)
    edges, cells = (sum(map(len, each)) for each in zip(*mazes, strict=True))
    return {"mazes": len(mazes), "edges": edges, "path_cells": cells}


def as_line(maze: Written, *, indexed: bool = False, compass: bool = False) -> str:
    """A maze as a line of maze-dataset's text.

    `indexed` spells a cell as ( r , c ), and `compass` gives the path as steps.
    """

    def spell(cell: Cell) -> str:
        return ("( {} , {} )" if indexed else "({},{})").format(*cell)

    steps = [_COMPASS[_step(*pair)] for pair in pairwise(maze.path)]
    bodies = (
        [f"{spell(one)} <--> {spell(other)} ;" for one, other in maze.edges],
        [spell(maze.path[0])],
        [spell(maze.path[-1])],
        steps if compass else [spell(cell) for cell in maze.path],
    )
    parts = (
        [f"<{s}_START>", *body, f"<{s}_END>"] for s, body in zip(_SECTIONS, bodies, strict=True)
    )
    return " ".join(word for part in parts for word in part)


def on_lattice(mazes: Iterable[Written], lattice: Lattice) -> tuple[Solved, int]:
    """The mazes that fit the grid as arrays, and how many do not."""
    layouts, paths, unfit = [], [], 0
    for maze in mazes:
        cells = np.array([cell for edge in maze.edges for cell in edge] + maze.path)
        if cells.max() >= lattice.side or len(maze.path) > lattice.cells:
            unfit += 1
            continue
        ends, path = np.split(cells @ [lattice.side, 1], [2 * len(maze.edges)])
        layouts.append(
            np.isin(range(len(lattice.ends)), lattice.edge_between[ends[::2], ends[1::2]])
        )
        paths.append(np.pad(path, (0, lattice.cells - len(path)), constant_values=NOWHERE))
    layout = jnp.asarray(np.reshape(layouts, (-1, len(lattice.ends))), bool)
    return Solved(layout, jnp.asarray(np.reshape(paths, (-1, lattice.cells)), jnp.int32)), unfit


def _from_text(content: bytes) -> list[Written]:
    mazes: list[Written] = []
    for number, line in enumerate(as_text(content).upper().split("\n"), 1):
        line = line.replace("<PADDING>", " ").strip()
        is_title = not mazes and not re.search("_START|_END|<-->", line)
        if not line or line.startswith("#") or is_title:
            continue
        try:
            mazes.append(_from_line(line))
        except InputError as error:
            advice = "" if isinstance(error, _WallError) else f". {_FORMS}"
            raise InputError(f"on line {number}, {error}{advice}") from None
    if not mazes:
        raise InputError(f"it holds no mazes. {_FORMS}")
    return mazes


def _from_line(line: str) -> Written:
    sections = []
    for name in _SECTIONS:
        before, started, rest = line.partition(f"<{name}_START>")
        body, ended, after = rest.partition(f"<{name}_END>")
        if not ended:
            raise InputError(f"<{name}_{'END' if started else 'START'}> is missing")
        sections.append([word.group() for word in _WORD.finditer(body)])
        line = f"{before} {after}"
    if line.split():
        raise InputError(f"{line.split()[0][:20]!r} lies outside the maze")
    listed, *ends, steps = sections
    if any(len(words) != 1 for words in ends):
        raise InputError("the origin and the target must be one cell each")
    origin, target = (_cell(words[0]) for words in ends)
    edges, path = _edges(listed), _path(steps, origin)
    if (path[0], path[-1]) != (origin, target):
        raise InputError(f"the path joins {path[0]} to {path[-1]}, not {origin} to {target}")
    if "<XX>" in listed and not edges:
        raise InputError("the list names walls and no open edges")
    return _checked(edges, path)


def _checked(edges: list[tuple[Cell, Cell]], path: list[Cell]) -> Written:
    passages = set(map(frozenset, edges))
    for one, other in pairwise(path):
        if frozenset((one, other)) not in passages:
            if _skips_cells(edges, path):
                raise InputError(f"the path skips the cells between {one} and {other}")
            raise _WallError(f"the path goes through a wall from {one} to {other}")
    return Written(edges, path)


def _skips_cells(edges: list[tuple[Cell, Cell]], path: list[Cell]) -> bool:
    """Whether a path jumps, or names only forks, two of which may lie on either side of a wall."""
    degrees = Counter(cell for edge in edges for cell in edge)
    jumps = any(_step(*pair) not in _COMPASS for pair in pairwise(path))
    return jumps or all(degrees[cell] > 2 for cell in path[1:-1])


def _from_zanj(file: Zanj) -> list[Written]:
    """In its full form, or either of its minimal ones."""
    index = file.index
    if "mazes" in index:
        items = file.items(index["mazes"])
        layouts = [file.array(item["connection_list"]) for item in items]
        paths = [file.array(item["solution"]) for item in items]
    elif "maze_connection_lists" in index:
        layouts = list(file.array(index["maze_connection_lists"]))
        lengths = file.array(index["maze_solution_lengths"])
        if "maze_solutions" in index:
            padded = file.array(index["maze_solutions"])
            paths = [path[:length] for path, length in zip(padded, lengths, strict=True)]
        else:
            paths = np.split(file.array(index["maze_solutions_concat"]), lengths.cumsum()[:-1])
    else:
        raise InputError("it holds no MazeDataset. A network's file goes in model.checkpoint")
    mazes = []
    for number, (layout, path) in enumerate(zip(layouts, paths, strict=True), 1):
        # The first axis says whether a cell opens downwards or to the right.
        opened = np.argwhere(layout).tolist()
        edges = [((r, c), (r + 1 - right, c + right)) for right, r, c in opened]
        if not len(path):
            raise InputError(f"maze {number} has no solution")
        try:
            mazes.append(_checked(edges, [(row, column) for row, column in path.tolist()]))
        except InputError as error:
            raise InputError(f"in maze {number}, {error}") from None
    if not mazes:
        raise InputError("it holds no mazes")
    return mazes


def _edges(words: list[str]) -> list[tuple[Cell, Cell]]:
    words = [word for word in words if word != ";"]
    edges: dict[frozenset[Cell], tuple[Cell, Cell]] = {}
    if len(words) % 3 or not set(words[1::3]) <= {"<-->", "<XX>"}:
        raise InputError("an edge is not of the form (r,c) <--> (r,c) ;")
    for one, link, other in zip(
        map(_cell, words[::3]), words[1::3], map(_cell, words[2::3]), strict=True
    ):
        if _step(one, other) not in _COMPASS:
            raise InputError(f"an edge joins {one} and {other}, which are not neighbours")
        if link == "<-->":  # the other marks a wall
            edges.setdefault(frozenset((one, other)), (one, other))
    return list(edges.values())


def _path(words: list[str], origin: Cell) -> list[Cell]:
    path = [_cell(word) for word in words if word not in STEPS] or [origin]
    steps = [STEPS[word] for word in words if word in STEPS]
    if len(path) == 1:
        for down, right in steps:
            path.append((path[-1][0] + down, path[-1][1] + right))
    elif steps and steps != [_step(*pair) for pair in pairwise(path)]:
        raise InputError("the path's cells and its compass steps disagree")
    return path


def _cell(word: str) -> Cell:
    if not (match := _CELL.fullmatch(word)):
        raise InputError(f"{word[:20]!r} is not a cell")
    return int(match[1]), int(match[2])


def _step(one: Cell, other: Cell) -> Cell:
    return other[0] - one[0], other[1] - one[1]
