"""What the commands print for people."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from toys.runs import tables
from toys.runs.progress import duration
from toys.runs.results import Results
from toys.runs.settings import as_text
from toys.runs.tables import Table

if TYPE_CHECKING:
    from toys.runs.estimate import Estimate

_STYLES = {"holds": "green", "fails": "red", "inconclusive": "yellow"}
_PIPED_WIDTH = 130


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    return console


def _say(text: str, style: str | None = None) -> None:
    _console().print(text, style=style, soft_wrap=True)


def _print_table(table: Table, *, spaced: bool = False) -> None:
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, leading=spaced)
    for index, title in enumerate(table.header):
        # Narrow terminals wrap between words, and never cut a number or a name short.
        words = [word for row in (table.header, *table.rows) for word in row[index].split()]
        shown.add_column(title, min_width=min(28, max(map(len, words), default=0)), overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    _console().print(shown, crop=False)


def listing(experiments: list[dict[str, Any]]) -> None:
    for each in experiments:
        cost = "no shipped run" if each["minutes"] is None else f"{each['minutes']:g} min"
        tally = Counter(claim["verdict"] for claim in each["claims"] if claim["verdict"])
        verdicts = "".join(f", {name}: {count}" for name, count in tally.items())
        _say(f"{each['name']} ({each['family']}; {cost}{verdicts})", "bold")
        _say(each["title"])
        rows = [(claim["verdict"] or "not run", claim["statement"]) for claim in each["claims"]]
        _print_table(Table(("Verdict", "Claim"), list(rows)))


def description(about: dict[str, Any], shipped: Results | None) -> None:
    _say(f"{about['name']}: {about['title']}", "bold")
    link = f", arXiv {about['arxiv']}" if about["arxiv"] else ""
    _say(f"{', '.join(about['authors'])} ({about['year']}){link}\n")
    if shipped:
        verdicts(shipped, "Shipped run of")
    else:
        _say(f"No run of the {about['preset']} preset is shipped.")
    rules = [(claim["id"], claim["statement"], claim["rule"]) for claim in about["claims"]]
    _print_table(Table(("Claim", "Statement", "Rule"), list(rules)), spaced=True)

    _say(f"Presets: {', '.join(about['presets'])}")
    _say(f"Settings of {about['preset']}, with {about['seeds']} seeds (* the paper does not say)")
    paper = about["paper_settings"]
    rows = [
        (
            key + "*" * (key in about["guessed"]),
            as_text(value),
            as_text(paper[key]) if key in paper else "",
            about["descriptions"][key] or "",
        )
        for key, value in about["settings"].items()
    ]
    _print_table(Table(("Setting", "Value", "Paper", "Meaning"), list(rows)))
    for departure in about["departures"]:
        _say(f"Departure: {departure}")


def verdicts(results: Results, heading: str = "Finished") -> None:
    seeds = f"{len(results.seeds)} seed{'s' * (len(results.seeds) > 1)}"
    _say(
        f"{heading} {results.experiment}: preset {results.preset}, scale {results.scale}, {seeds}, "
        f"{duration(results.seconds)} on {results.environment['device']}",
        "bold",
    )
    _print_table(tables.verdict_table(results), spaced=True)
    for note in tables.notes(results):
        _say(note)
    compared = [each.matches for each in results.comparisons if each.matches is not None]
    if compared:
        _say(f"{sum(compared)} of {len(compared)} published values are matched; see results.json.")
    _say(f"Results and figures: {results.folder}")


def totals(counts: dict[str, int]) -> None:
    for name, count in counts.items():
        _say(f"{name.replace('_', ' '):<12}{count:>12,}")


def cost(estimate: "Estimate") -> None:
    lanes = max(1, estimate.workers)
    _say(
        f"{estimate.jobs} jobs for each of {estimate.seeds} seeds, {estimate.steps:,} steps in all"
    )
    _say(f"Time:   about {duration(estimate.seconds)} on {lanes} CPU core{'s' * (lanes > 1)}")
    _say(f"Memory: about {estimate.memory_bytes / 2**30:,.1f} GiB")
    _say(f"Disk:   about {estimate.disk_bytes / 2**20:,.0f} MiB, and as much again in the cache")
    if estimate.device != "cpu":
        _say(f"The run would use {estimate.device}, for which the time has no estimate.")
    _say("Rough figures for a run from nothing. Nothing was written.")
