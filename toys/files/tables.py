"""A user's table, as CSV, TSV or Parquet. The extension decides."""

import csv
import io
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from toys.errors import InputError
from toys.files.archives import MAX_ARRAY_BYTES
from toys.files.reading import as_text, read_at_most

if TYPE_CHECKING:
    from pandas import DataFrame

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")


def read_table(path: Path) -> "DataFrame":
    """The table, with the spaces around its columns' names removed."""
    import pandas as pd  # slow to import

    if path.suffix.lower() == ".parquet":
        if path.stat().st_size > MAX_ARRAY_BYTES:
            raise InputError("it is larger than the limit of 1 GiB")
        table = pd.read_parquet(path)
        if any(table.index.names):
            table = table.reset_index()
    else:
        content = as_text(read_at_most(path, MAX_ARRAY_BYTES)).encode()
        separator = separator_of(content[: content.find(b"\n")].decode())
        # Gaps stay text, so that whatever reads a column can name them.
        table = pd.read_csv(
            io.BytesIO(content), sep=separator, keep_default_na=False, skipinitialspace=True
        )
    return table.rename(columns=lambda name: str(name).strip())


def separator_of(line: str) -> str:
    """The separator of a row. Spreadsheets save semicolons where the comma is the decimal sign."""
    with suppress(csv.Error):
        return csv.Sniffer().sniff(line, delimiters=",;\t").delimiter
    return ","
