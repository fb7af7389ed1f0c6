"""Rewrite the generated blocks of the README and the docs from the shipped results.

A block lies between `<!-- KIND RUN -->` and `<!-- end -->`, where RUN is a folder in figures/.
The kinds that cover every run name none.
With --check, nothing is written, and the exit status says whether a page is out of date.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import toys
from toys.runs.reporting import tables
from toys.runs.reporting.tables import Table, duration
from toys.runs.settings import as_text
from toys.runs.shipped import every_shipped

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(<!-- (\w+) ?([\w/-]*) -->\n).*?(<!-- end -->)", re.DOTALL)
MARKUP = re.compile(r"\||<(?=[A-Z])")  # would end a cell, or be taken for a tag
VERDICTS = ("holds", "fails", "inconclusive")


def markdown(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    cells = [[MARKUP.sub(r"\\\g<0>", cell) for cell in row] for row in rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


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
    table = Table(("Setting", f"`{results.preset}`", "`paper`"), rows)
    return f"{text}\n{markdown(table)}" if rows else text


def link(results: toys.Results) -> str:
    return f"[{results.experiment}](docs/papers/{results.experiment}.md)"


def papers() -> str:
    rows: list[tuple[str, ...]] = []
    for run in sorted(quick_runs(), key=lambda run: (run.source.family, run.experiment)):
        paper, count = run.source.paper, Counter(claim.verdict for claim in run.claims)
        title = f"{paper.authors[0]} et al. ({paper.year}), {paper.title.partition(':')[0]}"
        counts = (str(count[verdict] or "") for verdict in VERDICTS)
        rows.append((link(run), title, run.scale, *counts, duration(run.seconds)))
    header = "Experiment", "Paper", "Scale", *map(str.title, VERDICTS), "Time"
    return markdown(Table(header, rows))


def failures() -> str:
    rows: list[tuple[str, ...]] = [
        (link(run), tables.statement(claim), f"`{claim.note.removesuffix(' is false')}`")
        for run in quick_runs()
        for claim in run.claims
        if claim.verdict == "fails" and claim.note
    ]
    return markdown(Table(("Experiment", "Claim", "The rule that it breaks"), rows))


def totals() -> str:
    quick, every = quick_runs(), every_shipped()
    count = Counter(claim.verdict for run in quick for claim in run.claims)
    hours = [sum(run.seconds for run in runs) / 3600 for runs in (quick, every)]
    return (
        f"Of {count.total()} claims, {count['holds']} hold, {count['fails']} fail and "
        f"{count['inconclusive']} are inconclusive. These {len(quick)} runs took {hours[0]:.1f} "
        f"hours on two CPU cores, and all {len(every)} shipped runs took {hours[1]:.1f}.\n"
    )


def quick_runs() -> list[toys.Results]:
    return [run for run in every_shipped() if run.preset == "quick"]


OF_A_RUN = {kind.__name__: kind for kind in (verdicts, rules, comparisons, departures)}
OF_ALL = {kind.__name__: kind for kind in (papers, failures, totals)}


def regenerate(block: re.Match[str]) -> str:
    start, kind, run, end = block.groups()
    text = OF_A_RUN[kind](toys.load(ROOT / "figures" / run)) if run else OF_ALL[kind]()
    return start + text + end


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
