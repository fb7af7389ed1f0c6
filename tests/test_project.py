import json
import re
import shutil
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


@pytest.mark.long
def test_shipping_goes_past_a_failure_and_does_not_repeat_a_finished_run(tmp_path):
    script = Path(shutil.copytree(ROOT / "scripts", tmp_path / "scripts"), "ship.py")
    command = [sys.executable, script, "runs", "no-such-paper", "symmetry-geometry/smoke"]
    shipped, made = tmp_path / "figures/symmetry-geometry/smoke", []
    for _ in range(2):
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, "no-such-paper was not remade" in done.stderr) == (1, True)
        assert [path.stem for path in shipped.glob("[mo]*.png")] == ["months"]
        made.append((shipped / "results.json").read_text())
        (shipped / "months.png").rename(shipped / "outdated.png")
    assert made[0] == made[1]  # a second measurement would add to its seconds
