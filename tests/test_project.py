import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_wheel_works_beside_a_users_own_experiments_package(toys_command, wheel):
    packages = {path.name for path in wheel.iterdir() if path.suffix != ".dist-info"}
    assert packages == {"toys", "toys_experiments", "toys_figures"}
    Path("experiments").mkdir()
    Path("experiments/__init__.py").write_text("raise RuntimeError")
    shown = json.loads(toys_command("show", "onion", "--json").stdout)
    assert Path(shown["shipped"]) == wheel / "toys_figures/onion"
    assert shown["minutes"] > 0
    assert all(claim["verdict"] for claim in shown["claims"])


def test_the_docs_tables_are_those_of_the_shipped_results():
    command = [sys.executable, ROOT / "scripts/docs_tables.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
