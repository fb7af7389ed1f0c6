"""What the commands print for people."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from toys.runs.reporting import tables
from toys.runs.reporting.display import for_terminal, run_summary
from toys.runs.reporting.tables import Table, duration
from toys.runs.results import Results
from toys.runs.schema import StoredRun
from toys.runs.settings import as_text
from toys.runs.sweeps.stored import Sweep

if TYPE_CHECKING:
    from toys.runs.execution.estimate import Estimate

_PIPED_WIDTH = 130


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    return console


def _say(text: str, style: str | None = None) -> None:
    _console().print(text, style=style, soft_wrap=True)


def _print_table(table: Table, *, spaced: bool = False) -> None:
    _console().print(for_terminal(table, spaced=spaced), crop=False)


def listing(experiments: list[dict[str, Any]]) -> None:
    """Print a row for each paper: its main claim, and the shipped answer."""
    rows: list[tuple[str, ...]] = []
    for each in experiments:
        main = each["headline"]
        time = duration(60 * main["minutes"]) if main["minutes"] else ""
        answer = ": ".join(filter(None, (main["verdict"], main["reason"])))
        rows.append((each["name"], main["statement"], answer, main["preset"], main["scale"], time))
    _print_table(Table(("Experiment", "Main claim", "Answer", "Preset", "Scale", "Time"), rows))
    _say("`toys show NAME` gives a paper's other claims, and its settings.")


def description(about: dict[str, Any], shipped: Results | None) -> None:
    """Print one experiment's citation, shipped verdicts, rules and settings."""
    _say(f"{about['name']}: {about['title']}", "bold")
    link = f", arXiv {about['arxiv']}" if about["arxiv"] else ""
    _say(f"{', '.join(about['authors'])} ({about['year']}){link}".lstrip())
    _say(f"The authors' code: {about['code']}\n" if about["code"] else "")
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
            f"{key}*" if key in about["guessed"] else key,
            as_text(value),
            as_text(paper[key]) if key in paper else "",
            about["descriptions"][key] or "",
        )
        for key, value in about["settings"].items()
    ]
    _print_table(Table(("Setting", "Value", "Paper", "Meaning"), list(rows)))
    for departure in about["departures"]:
        _say(f"Departure: {departure}")


def verdicts(results: StoredRun, heading: str = "Finished") -> None:
    """Print a run's answer and where its main figure is, and then its verdicts by kind."""
    summary = run_summary(results)
    for line in summary.answer:
        _say(line, "bold")
    if results.headline:
        name = f"{results.headline.figure}.png"
        for figure in filter(
            Path.is_file, (results.folder / each / name for each in ("figures", ""))
        ):
            _say(f"Figure: {figure}")
    _say(f"{heading} {summary.heading}\n")
    for title, table in summary.tables.items():
        _say(title, "bold")
        _print_table(table, spaced=True)
    for note in summary.notes:
        _say(note)
    compared = [each.matches for each in results.comparisons if each.matches is not None]
    if compared:
        _say(f"{sum(compared)} of {len(compared)} published values are matched; see results.json.")
    _say(f"Results and figures: {results.folder}")


def totals(counts: dict[str, int]) -> None:
    """Print the counts of a file of games or mazes."""
    for name, count in counts.items():
        _say(f"{name.replace('_', ' '):<12}{count:>12,}")


def cache(kept: dict[str, Any]) -> None:
    """Print what the cache holds, by kind and experiment."""
    kinds: dict[str, list[int]] = {}
    for kind in ("models", "programs", "embeddings"):
        for entry in kept[kind]:
            experiment = (entry["about"] or "").partition(":")[0]
            label = f"{kind} of {experiment}" if experiment else kind
            kinds.setdefault(label, []).append(entry["bytes"])
    rows = [
        (k, f"{len(sizes):,}", f"{sum(sizes) / 2**20:,.1f}") for k, sizes in sorted(kinds.items())
    ]
    if rows:
        _print_table(Table(("Kept", "Count", "MiB"), list(rows)))
    _say(f"{kept['bytes'] / 2**20:,.1f} MiB in {kept['folder']}")


def sweep(swept: Sweep) -> None:
    """Print every claim's verdict in every cell of a sweep."""
    summary = swept.summary()
    _say(f"Swept {summary.heading}", "bold")
    _print_table(summary.table)
    _say(f"Results and figures: {swept.folder}")


def cost(cells: list["Estimate"]) -> None:
    """Print the estimated cost of runs that follow one another."""
    first, lanes = cells[0], max(1, cells[0].workers)
    jobs, steps = sum(each.jobs for each in cells), sum(each.steps for each in cells)
    seconds, disk = sum(each.seconds for each in cells), sum(each.disk_bytes for each in cells)
    within = f" in {len(cells)} cells" if len(cells) > 1 else ""
    _say(f"{jobs} jobs{within} for each of {first.seeds} seeds, {steps:,} steps in all")
    where = tables.counted(lanes, "CPU core")
    if "cpu" not in first.device:
        where = f"{first.device}, if it is as fast as one H100"
    if jobs or first.measuring_known:
        _say(f"Time:   about {duration(seconds)} on {where}")
        _say(f"Memory: about {max(each.memory_bytes for each in cells) / 2**30:,.1f} GiB")
    else:
        _say("Time and memory are unknown: nothing is trained, and measuring is not estimated.")
    _say(f"Disk:   about {disk / 2**20:,.0f} MiB, and as much again in the cache")
    if first.measuring_known:
        _say("Measuring is priced at the sizes of the preset quick, with no pretrained model.")
    elif jobs:
        _say("Time and memory are for training. Measuring adds an unknown amount to each.")
    _say("Rough figures for a run from nothing. Nothing was written.")
