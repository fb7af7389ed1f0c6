"""A table under a heading, for a terminal, a `repr` or a notebook."""

import io
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from toys.runs.reporting.tables import Table

_STYLES = {"holds": "green", "fails": "red", "inconclusive": "yellow"}


def for_terminal(table: Table, *, spaced: bool = False) -> RichTable:
    """A table that rich can print at any width."""
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, leading=spaced)
    for index, title in enumerate(table.header):
        # Narrow terminals wrap between words, and never cut a number or a name short.
        words = [word for row in (table.header, *table.rows) for word in row[index].split()]
        least = min(28, max(map(len, words), default=0))
        shown.add_column(Text(title), min_width=least, overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    return shown


class Display(NamedTuple):
    """A heading, a table and notes, as text for a terminal or HTML for a notebook."""

    heading: str
    table: Table
    notes: Sequence[str]

    def as_text(self) -> str:
        text = io.StringIO()
        console = Console(file=text, width=110, color_system=None, force_jupyter=False)
        console.print(for_terminal(self.table), crop=False)
        lines = [line.rstrip() for line in text.getvalue().splitlines() if line.strip()]
        return "\n".join([self.heading, *lines, *self.notes])

    def as_html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            left = f'<{tag} style="text-align: left">'
            return f"<tr>{''.join(f'{left}{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, body = row("th", self.table.header), (row("td", each) for each in self.table.rows)
        return (
            f"<p><b>{escape(self.heading)}</b></p>"
            f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
            + "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        )
