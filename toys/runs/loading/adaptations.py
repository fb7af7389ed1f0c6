"""A user's experiment that is a built-in one with a part replaced, such as its network."""

import inspect
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from toys.errors import InputError, did_you_mean
from toys.runs.experiment import PARTS
from toys.runs.loading.packages import import_name, paper_folders

_TRAINED_ON = ("network", "distribution", "world")  # `world` only encodes and decodes


class Adapted(SimpleNamespace):
    """The names of an experiment that is partly a built-in one's."""


def completed(own: Any, file: str) -> Adapted:
    """The names that `own` defines, and the rest from the paper that its `BASED_ON` names.

    A paper's replaceable parts are the keyword-only arguments of its `jobs`. Published values are
    left out, since they are for the paper's own parts.
    """
    papers, paper = paper_folders(), str(own.BASED_ON)
    if paper not in papers:
        hint = did_you_mean(paper, papers)
        raise InputError(f"In {file}, BASED_ON names no built-in experiment: {paper!r}.{hint}")
    base = {
        name: getattr(module, name)
        for part, names in PARTS.items()
        for module in [import_module(f"{import_name(papers[paper])}.{part}")]
        for name in names
        if hasattr(module, name) and name != "PUBLISHED"
    }
    arguments = inspect.signature(base["jobs"]).parameters.values()
    replaceable = [each.name for each in arguments if each.kind is each.KEYWORD_ONLY]
    replaced = {name: getattr(own, name) for name in replaceable if hasattr(own, name)}
    idle = [name for name in _TRAINED_ON if hasattr(own, name) and name not in replaceable]
    if idle and not hasattr(own, "jobs"):
        raise InputError(
            f"{file} defines {idle[0]}, which {paper} would not train with. To change that, copy "
            f"the paper with: toys new FILE.py --from {paper}"
        )
    every = [*(name for names in PARTS.values() for name in names), "BOUNDS"]
    overridden = {name: getattr(own, name) for name in every if hasattr(own, name)}
    if not (replaced or overridden):
        choices = " or ".join([*replaceable, "a name such as claims"])
        raise InputError(f"{file} changes nothing in {paper}. Define {choices}.")
    changed = ", ".join(f"`{name}`" for name in replaced | overridden)
    base["jobs"] = partial(base["jobs"], **replaced)
    base["DEPARTURES"] = (f"{file} replaces {changed}.", *base.get("DEPARTURES", ()))
    return Adapted(**base | overridden, REHEARSE=getattr(own, "REHEARSE", True))
