"""Every reader gives back what was written, and answers damage with our own error."""

import io
import json
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import h5py
import jax
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import toys
from toys.runs.loading.request import make_request
from toys.runs.settings import flatten
from toys.runs.storage.folder import Manifest
from toys.worlds.maze.files import Written, as_line, read_mazes
from toys.worlds.othello.files import read_games
from toys.worlds.othello.rules import Othello
from toys.worlds.vision.combinations import every_combination
from toys.worlds.vision.embedding_files import read_embeddings
from toys.worlds.vision.image_files import FileGrid

FORMAT_1 = Path(__file__).parent / "format-1"
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
endings = st.sampled_from(["\n", "\r\n", "\r", "  \n\n"])
cases = st.sampled_from([str, str.upper, str.lower])
titles = st.sampled_from(["", "Zoë's 2024 collection\n", "\nA1 league: round < 3\n", "# notes\n"])
# Each is a place as a share of the length, how many bytes go, and what comes instead.
injuries = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 9) | st.just(10**6), st.binary(max_size=4)),
    min_size=1,
    max_size=3,
)


def saved(name, text, encoding="utf-8", ending="\n"):
    path = Path("my données", name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.replace("\n", ending).encode(encoding) if isinstance(text, str) else text)
    return path


def injured(content, harms):
    for share, length, inserted in harms:
        at = int(share * len(content))
        content = content[:at] + inserted + content[at + length :]
    return content


@pytest.fixture(scope="module")
def games():
    return np.asarray(jax.jit(lambda: Othello(8).sample(jax.random.key(0), 40).tokens)())


def spellings(games):
    squares = [Othello(8).token_squares[game[game > 0] - 1] for game in games]
    named = [[f"{'abcdefgh'[each % 8]}{each // 8 + 1}" for each in game] for game in squares]
    tags = ['[Event "Zoë"]', '[Result "32-32"]', '[Round "b2"]']

    def pgn(index, moves):
        turns = (f"{n // 2 + 1}. {' '.join(moves[n : n + 2])}" for n in range(0, len(moves), 2))
        head = "\n".join(tags[index % 3 :] + tags[: index % 3])
        return f"{head}\n\n" + " {or\na1} $2 (a1 (c1) b1)\n".join(turns) + "!? 32-32 ; the end\n"

    codes = (
        bytes(10 * (each // 8 + 1) + each % 8 + 1 for each in game.tolist()) for game in squares
    )
    return {
        "games.txt": "\n".join(map("".join, named)),
        "games.pgn": "\n".join(pgn(*each) for each in enumerate(named)),
        "games.wtb": struct.pack("<4xI4xB3x", len(games), 8)
        + b"".join(struct.pack("<8x60s", each) for each in codes),
    }


@given(st.lists(st.integers(0, 39), min_size=1, max_size=4), encodings, endings, cases, titles)
def test_games_come_back(games, rows, encoding, ending, case, title):
    for name, content in spellings(games[rows]).items():
        content = case(title + content) if isinstance(content, str) else content
        assert np.array_equal(read_games(saved(name, content, encoding, ending)), games[rows])


def test_a_first_game_with_a_slip_is_not_taken_for_a_title():
    for text in ("z5d6c3d3\nf5", "f5 dd6\nf5"):
        with pytest.raises(toys.InputError, match="on line 1 is not a move"):
            read_games(saved("games.txt", text))


@st.composite
def mazes(draw):
    path = [(draw(st.integers(0, 20)), draw(st.integers(0, 20)))]
    for down in draw(st.lists(st.booleans(), min_size=1, max_size=8)):
        path.append((path[-1][0] + down, path[-1][1] + (not down)))
    return Written(draw(st.permutations(list(zip(path, path[1:], strict=False)))), path)  # noqa: RUF007


@given(st.lists(mazes(), min_size=1, max_size=3), encodings, endings, cases, titles, st.booleans())
def test_mazes_come_back(written, encoding, ending, case, title, other_way):
    lines = (as_line(maze, indexed=other_way, compass=other_way) for maze in written)
    text = case(title + "\n".join(lines))
    assert read_mazes(saved("mazes.txt", text, encoding, ending)) == written


@given(st.integers(0, 10**9), st.floats(1e-9, 1e3), st.booleans(), encodings, endings, cases)
def test_settings_come_back(steps, rate, switch, encoding, ending, case):
    wanted = {"train.steps": steps, "train.learning_rate": rate, "compare.no_feedback": switch}
    typed = {case(key): value for key, value in wanted.items()}
    for name, text in {
        "c.toml": "# Zoë\n" + "\n".join(f"{key} = {value}" for key, value in typed.items()),
        "c.yaml": yaml.safe_dump(typed),
        "c.json": json.dumps(typed, indent=1),
    }.items():
        request = make_request("onion", config=saved(name, text, encoding, ending))
        assert wanted.items() <= flatten(request.settings).items()


@pytest.mark.parametrize("steps", ["1e4", "10_000", "10000.", "1E+4"])
@pytest.mark.parametrize(
    ("rate", "switch"), [("1e-3", "True"), (".001", "true"), ("1.e-3", "TRUE")]
)
def test_numbers_as_people_type_them(steps, rate, switch):
    typed = {
        "Seeds": "1e1",
        "train.steps": steps,
        "das.penalty": rate,
        "compare.no_feedback": switch,
    }
    for name, text in {
        "c.toml": "\n".join(f"{key} = {value}" for key, value in typed.items()),
        "c.yaml": "\n".join(f"{key}: {value}" for key, value in typed.items()),
        "c.json": "{" + ", ".join(f'"{key}": {value}' for key, value in typed.items()) + "}",
    }.items():
        request = make_request("onion", {"das.steps": 1}, config=saved(name, text))
        s = request.settings
        assert (s.train.steps, s.das.penalty, s.compare.no_feedback) == (10_000, 0.001, True)
        assert len(request.seeds) == 10


def archive(**arrays):
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    return packed.getvalue()


@given(st.integers(2, 30), st.integers(1, 5), st.sampled_from(["f2", ">f4", "f8", "i4"]))
def test_embeddings_come_back(count, width, kind):
    x, labels = np.arange(count * width).reshape(count, width).astype(kind), np.arange(count) % 2
    found = read_embeddings(saved("e.npz", archive(embeddings=x, kind=labels)), ("kind",))
    assert (found.embeddings.tolist(), found.labels[:, 0].tolist()) == (x.tolist(), labels.tolist())


def shapes_3d():
    classes = every_combination((1, 1, 2, 2, 2, 2))
    with h5py.File(packed := io.BytesIO(), "w") as file:
        file["images"], file["labels"] = np.zeros((16, 2, 2, 3), np.uint8), classes / 2
    return packed.getvalue()


def read_images(path):
    return FileGrid(path, ("shape", "size"), (2, 2), 8).examples(0, every_combination((2, 2)))


def read_settings(path):
    return make_request("onion", config=path)


def samples(games):
    """A sound file of each kind, and its reader."""
    found = {name: (content, read_games) for name, content in spellings(games[:2]).items()}
    maze = as_line(Written([((0, 0), (0, 1)), ((0, 1), (1, 1))], [(0, 0), (0, 1), (1, 1)]))
    classes = every_combination((1, 2, 2, 1, 2, 2))
    embeddings = archive(embeddings=np.eye(4), labels=np.eye(4, 2), names=["a", "b"])
    found |= {
        "mazes.txt": (maze, read_mazes),
        "c.toml": (
            'seeds = 3\n[model]\nwidth = 4\ncell = "gru"\n[compare]\nwidths = [8]',
            read_settings,
        ),
        "c.yaml": ("seeds: 3\nmodel: &a {width: 4}\ncompare:\n  widths:\n  - 8", read_settings),
        "c.json": ('{"format": 1, "seeds": [0], "settings": {"model.width": 4}}', read_settings),
        "e.npz": (embeddings, lambda path: read_embeddings(path, ("a", "b"))),
        "d.npz": (
            archive(imgs=np.ones((16, 2, 2), np.uint8), latents_classes=classes),
            read_images,
        ),
        "s.h5": (shapes_3d(), read_images),
    }
    return {n: (c.encode() if isinstance(c, str) else c, read) for n, (c, read) in found.items()}


def test_the_samples_are_sound(games):
    assert all(
        read(saved(name, content)) is not None for name, (content, read) in samples(games).items()
    )


@settings(max_examples=150)
@given(injuries)
def test_a_damaged_file_is_read_or_refused_in_our_own_words(games, harms):
    for name, (content, read) in samples(games).items():
        with suppress(toys.InputError):
            read(saved(name, injured(content, harms)))


@settings(max_examples=100)
@given(injuries)
def test_a_damaged_run_folder_is_refused_or_gives_the_true_arrays(harms):
    whole, name = toys.load(FORMAT_1 / "run"), "sgd-3/matrix"
    for file, read in {
        "results.json": lambda: str(toys.load("copy")),
        "run.json": lambda: Manifest.read(Path("copy")),
        "sweep.json": lambda: toys.load_sweep("copy").failures,
        "arrays.npz": lambda: np.testing.assert_array_equal(toys.load("copy")[name], whole[name]),
    }.items():
        Path("copy").mkdir(exist_ok=True)
        shutil.copy(whole.folder / "results.json", "copy")
        source = FORMAT_1 / ("sweep" if file == "sweep.json" else "run") / file
        Path("copy", file).write_bytes(injured(source.read_bytes(), harms))
        with suppress(toys.InputError):
            read()


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs an endless file")
def test_endless_and_bottomless_files_are_refused():
    Path("endless.toml").symlink_to("/dev/zero")
    with pytest.raises(toys.InputError, match="larger than the limit"):
        read_settings("endless.toml")
    for name, start in {"c.toml": "a = ", "c.yaml": "a: ", "c.json": '{"a": '}.items():
        with pytest.raises(toys.InputError, match="nests more than"):
            read_settings(saved(name, start + "[" * 100_000))
