"""The size and type of a figure for each place where it may appear. This needs no matplotlib."""

import re
from dataclasses import dataclass, replace

from toys.errors import InputError, did_you_mean

VENUES = ("neurips", "icml", "iclr", "slides")
NARROWEST, WIDEST = 2.0, 20.0  # inches
_PER_INCH = {"in": 1.0, "": 1.0, "cm": 2.54, "mm": 25.4, "pt": 72.27, "bp": 72.0}
# Both ship with matplotlib, so every machine draws the same. STIX matches the venues' Times.
_SANS, _SERIF = ("DejaVu Sans",), ("STIXGeneral", "DejaVu Sans")


@dataclass(frozen=True)
class Page:
    """The width, fonts and resolution that a figure is made for."""

    width: float = 5.5  # inches
    fonts: tuple[str, ...] = _SANS
    text_size: float = 8  # points; ticks and legends are one smaller
    dpi: int = 200


def page_for(venue: str | None = None, width: str | float | None = None) -> Page:
    """The page of a venue, at its own width or another.

    `width` is in inches, or a text with its unit, or "column" or "full".
    """
    page, column = _venue(venue.strip().lower()) if venue else (Page(), None)
    text = "full" if width is None else str(width).strip().lower()
    if text in ("full", "column"):
        return replace(page, width=column) if text == "column" and column else page
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text)
    if not match or match[2] not in _PER_INCH:
        raise InputError(
            f"The width cannot be {width!r}. Write it like 3.25in, 8.3cm or 235pt, or as column or "
            "full."
        )
    inches = float(match[1]) / _PER_INCH[match[2]]
    if not NARROWEST <= inches <= WIDEST:
        raise InputError(
            f"The width must be from {NARROWEST:g} to {WIDEST:g} inches, not {inches:.3g}."
        )
    return replace(page, width=inches)


def _venue(name: str) -> tuple[Page, float | None]:
    """Its full-width page, and the width of a column if it has two."""
    from tueplots import figsizes

    if name not in VENUES:
        raise InputError(f"There is no venue {name!r}.{did_you_mean(name, VENUES)}")
    sizes = {
        "neurips": [figsizes.neurips2024()],
        "iclr": [figsizes.iclr2024()],
        "icml": [figsizes.icml2024_full(), figsizes.icml2024_half()],
        "slides": [figsizes.beamer_169()],
    }
    full, *column = (size["figure.figsize"][0] for size in sizes[name])
    page = Page(full, _SANS, 9, 400) if name == "slides" else Page(full, _SERIF, 9, 300)
    return page, next(iter(column), None)
