"""Rewrite the generated blocks of the README and the docs from the shipped results.

A block lies between `<!-- KIND RUN -->` and `<!-- end -->`, where RUN is a folder in figures/.
With --check, nothing is written, and the exit status says whether a page is out of date.
"""

import re
import sys
from pathlib import Path

import toys
from toys.runs import tables
from toys.runs.progress import duration
from toys.runs.settings import as_text
from toys.runs.tables import Table

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(<!-- (\w+) ([\w/-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def verdicts(results: toys.Results) -> str:
    reused = f", with {results.reused} models from the cache" if results.reused else ""
    workers, device = (results.environment[key] for key in ("workers", "device"))
    where = f"{workers} CPU cores" if workers else device
    heading = (
        f"Preset `{results.preset}`, scale {results.scale}, {len(results.seeds)} seeds, "
        f"{duration(results.seconds)} on {where}{reused}.\n\n"
    )
    notes = "".join(f"\n{note}\n" for note in tables.notes(results))
    return heading + markdown(tables.verdict_table(results)) + notes


def rules(results: toys.Results) -> str:
    return markdown(Table(("Claim", "Rule"), [(c.id, f"`{c.rule}`") for c in results.claims]))


def comparisons(results: toys.Results) -> str:
    return markdown(tables.comparison_table(results))


def departures(results: toys.Results) -> str:
    rows = [(f"`{d.setting}`", as_text(d.ours), as_text(d.paper)) for d in results.differences]
    text = "".join(f"- {departure}\n" for departure in results.departures)
    if results.guessed:
        text += f"- The paper does not state {', '.join(f'`{key}`' for key in results.guessed)}.\n"
    return f"{text}\n{markdown(Table(('Setting', f'`{results.preset}`', '`paper`'), rows))}"


KINDS = {kind.__name__: kind for kind in (verdicts, rules, comparisons, departures)}


def regenerate(block: re.Match[str]) -> str:
    start, kind, run, end = block.groups()
    return start + KINDS[kind](toys.load(ROOT / "figures" / run)) + end


def main() -> None:
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        old = page.read_text(encoding="utf-8")
        new = BLOCK.sub(regenerate, old)
        if new != old and "--check" in sys.argv:
            sys.exit(f"{page} is out of date. Run: make docs")
        if new != old:
            page.write_text(new, encoding="utf-8")


if __name__ == "__main__":
    main()
