"""A run's verdicts and comparisons as rows of text, for every place that shows them."""

from typing import NamedTuple

from toys.runs.schema import ClaimResult, Comparison, StoredRun, Summary
from toys.runs.settings import as_text


class Table(NamedTuple):
    """Cells of text, for any of the formats that we print."""

    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 seed" or "6 seeds"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def duration(seconds: float) -> str:
    """A time in seconds, minutes or hours, whichever suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 600:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def with_interval(summary: Summary) -> str:
    """A mean, followed by its interval in brackets if it has one."""
    if summary.mean is None:
        return "none"
    if summary.interval is None:
        return number(summary.mean)
    low, high = map(number, summary.interval)
    return f"{number(summary.mean)} [{low}, {high}]"


def statement(claim: ClaimResult) -> str:
    """A claim's statement, followed by its kind unless that is `paper`."""
    if claim.kind == "paper":
        return claim.statement
    return f"{claim.statement} ({claim.kind.title()}.)"


def heading(results: StoredRun) -> str:
    """One line on a run's experiment, preset, seeds, time and device."""
    seeds = counted(len(results.seeds), "seed")
    return (
        f"{results.experiment}: preset {results.preset}, scale {results.scale}, {seeds}, "
        f"{duration(results.seconds)} on {results.environment.get('device')}"
    )


def verdict_table(results: StoredRun) -> Table:
    """A row for each claim: our value, the control, the published value and the verdict."""
    rows: list[tuple[str, ...]] = []
    for claim in results.claims:
        control = claim.control
        shown = ""
        if control and control.mean is not None:
            shown = f"{number(control.mean)} {control.label}"
        published = _published(claim.published)
        ours = with_interval(claim) + (" difference" if claim.rules[0].minus else "")
        rows.append((statement(claim), ours, shown, *published, claim.verdict))
    return Table(("Claim", "Ours [95%]", "Control", "Published", "Match", "Verdict"), rows)


def comparison_table(results: StoredRun) -> Table:
    """A row for each published value, beside ours."""
    rows: list[tuple[str, ...]] = [
        (each.metric, with_interval(each), *_published(each), each.source)
        for each in results.comparisons
    ]
    return Table(("Measurement", "Ours [95%]", "Published", "Match", "Source"), rows)


def difference_table(results: StoredRun) -> Table:
    """A row for each setting that differs from the paper's."""
    rows: list[tuple[str, ...]] = [
        (each.setting, as_text(each.ours), as_text(each.paper)) for each in results.differences
    ]
    return Table(("Setting", "This run", "Paper"), rows)


def divergences(results: StoredRun) -> str | None:
    """A sentence on the seeds that diverged, if any did."""
    where = "; ".join(f"seed {d.seed} at step {d.step} of {d.job}" for d in results.diverged)
    return f"Training diverged: {where}. Try a lower learning rate." if where else None


def notes(results: StoredRun) -> list[str]:
    """Why each claim that does not hold does not, and why any rule was revised after a run.

    Claims that share a reason are listed together. Warnings about the measurements follow.
    """
    by_reason: dict[str, list[str]] = {}
    for claim in results.claims:
        if claim.note:
            by_reason.setdefault(claim.note, []).append(claim.id)
    for claim in results.claims:
        if claim.revised:
            by_reason.setdefault(f"revised, because {claim.revised}", []).append(claim.id)
    return [
        f"{'Every claim' if len(ids) == len(results.claims) else ', '.join(ids)}: {reason}."
        for reason, ids in by_reason.items()
    ] + [f"Warning: {each}" for each in results.warnings]


def _published(comparison: Comparison | None) -> tuple[str, str]:
    if comparison is None:
        return "", ""
    text = f"{comparison.text} (second-hand)" if comparison.second_hand else comparison.text
    return text, {True: "yes", False: "no", None: ""}[comparison.matches]


def number(value: float) -> str:
    """Three decimals, or two digits if those would hide the number."""
    if 1e-12 < abs(value) < 0.001:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{round(value, 3) + 0.0:.3f}"  # adding zero turns -0.0 into 0.0
