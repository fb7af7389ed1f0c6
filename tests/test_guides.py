"""The guides' own examples, run from the wheel in an empty folder."""

import re
import subprocess
import sys
from ast import literal_eval
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

DOCS = Path(__file__).resolve().parents[1] / "docs"
SMOKE_TOYS = """set -e
toys() { case $1 in run | sweep) set -- "$@" --preset smoke ;; esac; "$0" -m toys "$@"; }
"""
pytestmark = [pytest.mark.long, pytest.mark.usefixtures("wheel")]


def examples(page, language):
    """A block with a title is a file that the examples expect."""
    blocks = re.findall(
        r'(?s)```(\w+)(?: title="(.*?)")?\n(.*?)```', (DOCS / page).read_text("utf-8")
    )
    for _, name, text in blocks:
        if name:
            Path(name).write_text(text)
    return "".join(text for kind, name, text in blocks if kind == language and not name)


@pytest.mark.parametrize(
    ("page", "language", "products"),
    [
        (
            "adapting.md",
            "sh",
            [
                "runs/widths/figures/verdicts.pdf",
                "runs/again/results.json",
                "runs/mine/figures/belief.svg",
                "runs/gru/figures/edits.pdf",
                "runs/concepts/figures/sgd.pdf",
            ],
        ),
        (
            "writing-up.md",
            "sh",
            ["plots/origins-linear-comparison/claims.pdf", "gallery.html", "paper/numbers.tex"],
        ),
        ("adapting.md", "python", []),
        ("exploring.md", "python", ["board.png", "attention.png", "gates.png"]),
        ("python.md", "python", ["belief.pdf", "chain.html"]),
    ],
)
def test_a_guide_works_as_written(page, language, products):
    code = examples(page, language)
    shell = ["sh", "-c", SMOKE_TOYS + code, sys.executable]
    command = shell if language == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert all(Path(product).stat().st_size for product in products)


def results_of(notebook):
    """What each cell of code ends by showing."""
    client = NotebookClient(nbformat.read(DOCS / f"notebooks/{notebook}.ipynb", 4), timeout=600)
    return [cell.outputs[-1].data for cell in client.execute().cells if cell.cell_type == "code"]


def test_the_othello_notebook_takes_away_moves_by_flipping_a_disc_and_not_by_noise():
    *pictures, probabilities = results_of("othello")
    assert all("image/png" in each for each in pictures)
    unedited, flipped, random = literal_eval(probabilities["text/plain"]).values()
    assert flipped < 3 / 14 / 2 < min(unedited, random)  # they are three of 14 legal moves


def test_the_maze_notebook_opens_a_wall_by_its_features_and_not_by_random_ones():
    *pictures, _, successes, through = results_of("mazes")
    assert all("image/png" in each for each in (*pictures, through))
    features, random = literal_eval(successes["text/plain"]).values()
    assert random < 0.05 < 0.3 < features


def test_the_notebook_finds_the_belief_and_loses_it_without_memory():
    world, table, read, ablated = results_of("own-toy")
    assert "holds" in table["text/html"]
    assert "image/png" in world.keys() & read.keys()
    whole, last_token = literal_eval(ablated["text/plain"]).values()
    assert 0.4 < last_token < 0.8 < 0.95 < whole
