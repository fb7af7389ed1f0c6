"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from toys.runs.settings import AMBIGUOUS_THOUSANDS, parse_word


def _whole(text: str) -> int:
    """A count, written in any way that a setting may be."""
    number = text if AMBIGUOUS_THOUSANDS.fullmatch(text) else parse_word(text)
    if type(number) is int or (isinstance(number, float) and number.is_integer()):
        return int(number)
    raise BadParameter(f"{text!r} is not a whole number such as 20, 1_000 or 1e3.")


Name = Annotated[str, Argument(metavar="NAME", help="An experiment, or your own FILE.py.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Preset = Annotated[
    str | None,
    Option(metavar="P", help="smoke, quick, paper, or one that `show` lists. [default: quick]"),
]

Changes = Annotated[
    list[str] | None,
    Argument(metavar="[KEY=VALUE]...", help="Settings, as `toys show NAME` lists them."),
]
Axes = Annotated[
    list[str] | None,
    Argument(
        metavar="KEY=A,B,C...",
        help="Settings with their values. One value is held fixed. A list goes in [brackets].",
    ),
]
Config = Annotated[
    Path | None,
    Option(metavar="F", help="Settings in a TOML, YAML or JSON file, or those of a run's folder."),
]
Seeds = Annotated[
    int | None, Option(metavar="N", parser=_whole, help="How many. [default: the preset's]")
]
FirstSeed = Annotated[
    int | None, Option(metavar="K", parser=_whole, help="Seeds count up from here. [default: 0]")
]
Workers = Annotated[
    int | None,
    Option(
        metavar="N",
        help="CPU processes; 0 trains in this one, with seeds under vmap. "
        "With --cluster, jobs queued at once. [default: one per core; 0 on a GPU or TPU; 64]",
    ),
]
Device = Annotated[
    str | None, Option(metavar="D", help="cpu, gpu or tpu. [default: the fastest that is here]")
]
Deterministic = Annotated[
    bool, Option("--deterministic", help="Make a GPU repeat its numbers, at some cost in speed.")
]
Hosts = Annotated[
    str | None,
    Option(metavar="H", help="Train together with other hosts: auto, or INDEX/COUNT@HOST:PORT."),
]
Cluster = Annotated[
    str | None, Option(metavar="C", help="Send the jobs to slurm; local tries that out here.")
]
Sbatch = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="An option for sbatch, such as partition=short. Repeatable."),
]
NoCache = Annotated[
    bool, Option("--no-cache", help="Use no cached models or programs, and measure again.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Only estimate time, memory and disk.")]

Runs = Annotated[
    list[Path],
    Argument(metavar="NAME|DIR...", help="Folders of runs or sweeps, or names of shipped runs."),
]
Venue = Annotated[str | None, Option(metavar="V", help="neurips, icml, iclr or slides.")]
Width = Annotated[
    str | None,
    Option(metavar="W", help="Such as 3.25in or 8cm, or column or full. [default: full]"),
]
OwnFile = Annotated[
    list[Path] | None,
    Option(metavar="FILE.py", help="The file, for a run of your own experiment. Repeatable."),
]

Repeated = list[str] | None
Figure = Annotated[Repeated, Option(metavar="F", help="Draw only this figure. Repeatable.")]
Panels = Annotated[
    Repeated,
    Option(metavar="a,c", help="Draw only these panels, by letter or title, in this order."),
]
Drop = Annotated[Repeated, Option(metavar="SERIES", help="Leave a series out. Repeatable.")]
Order = Annotated[Repeated, Option(metavar="SERIES", help="Put a series first. Repeatable.")]
Label = Annotated[Repeated, Option(metavar="OLD=NEW", help="Rename any label. Repeatable.")]
Colour = Annotated[
    Repeated,
    Option("--colour", "--color", metavar="SERIES=COLOUR", help="Colour a series. Repeatable."),
]
XLimits = Annotated[str | None, Option(metavar="LOW,HIGH", help="Limits of the x axes.")]
YLimits = Annotated[str | None, Option(metavar="LOW,HIGH", help="Limits of the y axes.")]
ColourLimits = Annotated[
    str | None, Option(metavar="LOW,HIGH", help="Limits of heatmaps' colours.")
]
Height = Annotated[float | None, Option(metavar="INCHES", help="The height of the whole figure.")]
Labels = Annotated[
    Path | None,
    Option(metavar="FILE", help="New labels, and any of these choices, in TOML, YAML or JSON."),
]
