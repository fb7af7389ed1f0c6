"""A run's verdicts and comparisons as rows of text, for every place that shows them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from toys.runs.reporting import evidence
from toys.runs.schema import ClaimResult, Comparison, StoredRun, Summary
from toys.runs.settings import as_text

KINDS = {
    "headline": "The paper's main claim",
    "paper": "The paper's other claims",
    "extension": "Our extensions, which the paper does not claim",
    "check": "Checks of our method",
}
EVIDENCE = ("Ours [95%]", "Needs", "Seeds passing")
_VERBS = {"holds": "holds", "fails": "fails", "inconclusive": "is inconclusive"}


class Table(NamedTuple):
    """Cells of text, for any of the formats that we print."""

    header: tuple[str, ...]
    rows: list[tuple[str, ...]]

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        header, *rows = (tuple(row[i] for i in kept) for row in (self.header, *self.rows))
        return Table(header, rows) if kept else self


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


def answer(results: StoredRun) -> list[str]:
    """Sentences on whether the paper's main claim holds in a run. None if no claim is named so."""
    claim, declared = results.main_claim, results.headline
    elsewhere = declared.preset if declared and declared.preset != results.preset else None
    if claim is None:
        where = f" The preset {elsewhere} does." if elsewhere else ""
        return [f"This run does not test the paper's main claim.{where}"] if declared else []
    verdict, _, reason = evidence.verdict_with_reason(claim).partition(": ")
    where = f" The preset {elsewhere} is more faithful to the paper." if elsewhere else ""
    lead = f"The paper's main claim {_VERBS[verdict]}{f': {reason}' if reason else ''}.{where}"
    return [lead, claim.statement]


def by_kind(claims: Iterable[ClaimResult]) -> list[ClaimResult]:
    """The main claim first, then the paper's others, our extensions, and the checks."""
    return sorted(claims, key=lambda claim: [*KINDS].index(claim.kind))


def deciding_cells(claim: ClaimResult) -> tuple[str, str, str]:
    """The columns of `EVIDENCE`, for the rule that decided a claim."""
    rule = evidence.deciding_rule(claim)
    about = evidence.quantity(claim, rule) if rule.label or rule.minus else ""
    if rule is not claim.rules[0]:
        # The statement speaks of the first rule, so any other is named exactly.
        _, about, _ = rule.terms
    ours = f"{with_interval(rule)} {about}".strip()
    return ours, evidence.threshold(rule), f"{evidence.seeds_passing(rule)} of {len(rule.values)}"


def verdict_table(results: StoredRun) -> Table:
    """A row for each claim, with its kind after its statement."""
    return _verdicts(by_kind(results.claims), statement)


def verdict_groups(results: StoredRun) -> dict[str, Table]:
    """A table for each kind of claim that a run has, by title."""
    groups = {title: [c for c in results.claims if c.kind == kind] for kind, title in KINDS.items()}
    return {
        title if results.main_claim else title.replace(" other", ""): _verdicts(
            claims, lambda claim: claim.statement
        )
        for title, claims in groups.items()
        if claims
    }


def _verdicts(claims: Iterable[ClaimResult], name: Callable[[ClaimResult], str]) -> Table:
    rows: list[tuple[str, ...]] = []
    for claim in claims:
        control, shown, published = claim.control, "", ""
        if control and control.mean is not None:
            shown = f"{number(control.mean)} {control.label}"
        if evidence.deciding_rule(claim) is claim.rules[0]:
            text, matches = _published(claim.published)
            published = text + {"yes": ", matched", "no": ", not matched", "": ""}[matches]
        verdict = evidence.verdict_with_reason(claim)
        rows.append((name(claim), *deciding_cells(claim), shown, published, verdict))
    header = "Claim", *EVIDENCE, "Control", "Published", "Verdict"
    return Table(header, rows).without_empty_columns()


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
        (each.setting, as_text(each.ours) or "empty", as_text(each.paper) or "empty")
        for each in results.differences
    ]
    return Table(("Setting", "This run", "Paper"), rows)


def divergences(results: StoredRun) -> str | None:
    """A sentence on the seeds that diverged, if any did."""
    where = "; ".join(f"seed {d.seed} at step {d.step} of {d.job}" for d in results.diverged)
    return f"Training diverged: {where}. Try a lower learning rate." if where else None


def notes(results: StoredRun) -> list[str]:
    """Why any rule was revised after a run, and then any warnings about the measurements."""
    by_reason: dict[str, list[str]] = {}
    for claim in results.claims:
        if claim.revised:
            by_reason.setdefault(claim.revised, []).append(claim.id)
    return [
        f"The rules of {', '.join(ids)} were revised after a run, because {reason}."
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
