"""Rewrite the generated blocks of the README and the docs from the shipped results.

A block lies between `<!-- KIND RUN -->` and `<!-- end -->`, where RUN is a folder in figures/.
The kinds that cover every run name none.
With --check, nothing is written, and the exit status says whether a page is out of date.
"""

import re
import sys
from pathlib import Path

import toys
from toys.runs.loading.catalog import FAMILIES
from toys.runs.reporting import evidence, tables
from toys.runs.reporting.markdown import markdown as as_markdown
from toys.runs.reporting.tables import Table, duration
from toys.runs.shipped import every_shipped

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(<!-- (\w+) ?([\w/-]*) -->\n).*?(<!-- end -->)", re.DOTALL)
MARKUP = re.compile(r"\||<(?=[A-Z])")  # would end a cell, or be taken for a tag
ANSWERS = {"holds": "yes", "fails": "no", "inconclusive": "undecided"}


def markdown(table: Table) -> str:
    """Cells may have links and code in them."""
    return as_markdown(table, lambda cell: MARKUP.sub(r"\\\g<0>", cell))


def answer(quick: toys.Results) -> str:
    """The opening of a paper's page."""
    name, paper = quick.experiment, quick.source.paper
    main = toys.describe(name)["headline"]
    shown = main["preset"] if main["minutes"] else "quick"
    folder = f"{name}/{shown}".removesuffix("/quick")
    run = toys.load(ROOT / "figures" / folder)
    if claim := run.main_claim:
        ours, needs, seeds = tables.deciding_cells(claim)
        rule = evidence.deciding_rule(claim)
        about = ours.removeprefix(tables.with_interval(rule)).strip()
        lead = tables.answer(run)[0]
        detail = (
            f"With the preset `{shown}`, we measure {tables.with_interval(rule)}"
            f"{f' ({about})' if about else ''}, where the rule needs {needs}. {seeds} seeds pass."
        )
    else:
        lead = "The paper's main claim is not yet judged."
        detail = f"That takes the preset `{main['preset']}`. The figure is of `quick`."
    code = f" [The authors' code]({paper.code})." if paper.code else ""
    caption = (run.folder / f"{main['figure']}.txt").read_text("utf-8").strip()
    text = (
        f"**{lead}** {main['statement']} {detail}{code}\n\n"
        f"![The main figure](../../figures/{folder}/{main['figure']}.png)\n\n*{caption}*\n"
    )
    return MARKUP.sub(r"\\\g<0>", text)


def verdicts(results: toys.Results) -> str:
    reused = f", with {results.reused} models from the cache" if results.reused else ""
    workers, device = (results.environment[key] for key in ("workers", "device"))
    where = f"{workers} CPU core{'s' * (workers > 1)}" if workers else device
    heading = (
        f"Preset `{results.preset}`, scale {results.scale}, {len(results.seeds)} seeds, "
        f"{duration(results.seconds)} on {where}{reused}.\n\n"
    )
    notes = "".join(f"\n{note}\n" for note in tables.notes(results))
    groups = tables.verdict_groups(results).items()
    return heading + "\n".join(f"**{title}**\n\n{markdown(each)}" for title, each in groups) + notes


def rules(results: toys.Results) -> str:
    return markdown(Table(("Claim", "Rule"), [(c.id, f"`{c.rule}`") for c in results.claims]))


def comparisons(results: toys.Results) -> str:
    return markdown(tables.comparison_table(results))


def departures(results: toys.Results) -> str:
    rows = [(f"`{key}`", *values) for key, *values in tables.difference_table(results).rows]
    text = "".join(f"- {departure}\n" for departure in results.departures)
    if results.guessed:
        text += f"- The paper does not state {', '.join(f'`{key}`' for key in results.guessed)}.\n"
    table = Table(("Setting", f"`{results.preset}`", "`paper`"), rows)
    return f"{text}\n{markdown(table)}" if rows else text


def papers() -> str:
    rows: list[tuple[str, ...]] = []
    for each in sorted(toys.experiments(), key=lambda each: [*FAMILIES].index(each["family"])):
        name, main = each["name"], each["headline"]
        cited = f"[{name}](docs/papers/{name}.md)<br>{each['authors'][0]} et al. ({each['year']})"
        result = ANSWERS[main["verdict"]] if main["minutes"] else main["reason"]
        time = duration(60 * main["minutes"]) if main["minutes"] else ""
        rows.append(
            (cited, main["statement"], result, f"`{main['preset']}`, {main['scale']}", time)
        )
    return markdown(Table(("Paper", "Main claim", "Reproduced", "Preset and scale", "Time"), rows))


def totals() -> str:
    mains, every = [each["headline"] for each in toys.experiments()], every_shipped()
    judged = [main["verdict"] for main in mains if main["minutes"]]
    tally = ", ".join(f"{judged.count(verdict)} {word}" for verdict, word in ANSWERS.items())
    if missing := len(mains) - len(judged):
        tally += f", {missing} not yet run"
    hours = sum(run.seconds for run in every) / 3600
    return (
        f"The {len(mains)} answers are {tally}. All {len(every)} shipped runs together took "
        f"{hours:.1f} hours on two CPU cores.\n"
    )


OF_A_RUN = {kind.__name__: kind for kind in (answer, verdicts, rules, comparisons, departures)}
OF_ALL = {kind.__name__: kind for kind in (papers, totals)}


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
