"""One HTML file that needs no other, and can load no other."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from toys.plotting.style import house_style
from toys.runs.results import Results
from toys.runs.shipped import is_shipped
from toys.runs.writeup.facts import facts_of
from toys.runs.writeup.sections import Section

_PAGE = Path(__file__).with_name("page")


class Picture(NamedTuple):
    """A figure as a report shows it."""

    name: str
    png: bytes
    caption: str


def report_html(title: str, sections: Sequence[Section], mark: str) -> str:
    """The text of a report's page."""
    pages = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["base64"] = _base64
    script = (_PAGE / "replay.js").read_text("utf-8")
    with house_style():
        parts = [
            {
                "section": section,
                "facts": facts_of(section),
                "tally": _tally(section),
                "pictures": list(_pictures(section)),
                "replays": _replays(section),
            }
            for section in sections
        ]
    return pages.get_template("report.html").render(
        title=title,
        parts=parts,
        mark=mark,
        script=script,
        script_hash=_base64(sha256(script.encode()).digest()),
    )


def _base64(content: str | bytes) -> str:
    return b64encode(content.encode() if isinstance(content, str) else content).decode()


def _tally(section: Section) -> Counter[str]:
    claims = section.subject.claims if isinstance(section.subject, Results) else []
    return Counter(claim.verdict for claim in claims)


def _pictures(section: Section) -> Iterator[Picture]:
    run = section.subject
    shipped = run.folder if isinstance(run, Results) and is_shipped(run) else None
    for chart in section.charts():
        drawn = shipped and shipped / f"{chart.name}.png"  # laying a chart out is the slow part
        png = drawn.read_bytes() if drawn and drawn.is_file() else chart.render("png")
        yield Picture(chart.name, png, chart.caption)


def _replays(section: Section) -> list[Any]:
    run = section.subject
    if not isinstance(run, Results) or not run.measured_seeds:
        return []
    source = run.source
    if not hasattr(source.plots, "replays"):
        return []
    with source.explaining_errors("making its replays"):
        replays = source.plots.replays(source.full_settings(run.settings), run)
        return [replay for replay in replays if replay.frames]
