"""The guides' own examples, run from the wheel in an empty folder."""

import re
import subprocess
import sys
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
    return "".join(text for kind, _, text in blocks if kind == language)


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
            ],
        ),
        (
            "writing-up.md",
            "sh",
            ["plots/origins-linear-comparison/claims.pdf", "gallery.html", "paper/numbers.tex"],
        ),
        ("adapting.md", "python", []),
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


def test_the_notebook_shows_a_table_a_working_probe_and_a_figure():
    notebook = NotebookClient(nbformat.read(DOCS / "tour.ipynb", 4), timeout=600).execute()
    table, probed, ablated, figure = (
        cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"
    )
    assert "<table>" in table["text/html"]
    assert float(probed["text/plain"]) > max(0.9, float(ablated["text/plain"]) + 0.1)
    assert "image/png" in figure
