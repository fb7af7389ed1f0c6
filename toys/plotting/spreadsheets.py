"""CSV in which text stays text."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import numpy as np


def as_csv(header: Iterable[str], rows: Iterable[Iterable[Any]], digits: int | None = None) -> str:
    """Rows as the text of a CSV file.

    None and NaN become empty cells. Without `digits`, numbers keep their full precision.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([_cell(value, digits) for value in row] for row in (header, *rows))
    return text.getvalue()


def _cell(value: Any, digits: int | None) -> str:
    if value is not None and (np.ndim(value) or np.asarray(value).dtype.kind not in "biuf"):
        text = " ".join(str(value).splitlines())
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # no formula
    if isinstance(value, int | np.integer):
        return str(value)
    if value is None or np.isnan(value):
        return ""
    return f"{value:.{digits}g}" if digits else repr(float(value))
