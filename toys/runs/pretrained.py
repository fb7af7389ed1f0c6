"""The trained models that ship with the package. Opening one trains and downloads nothing."""

from collections import ChainMap
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load_file

from toys.errors import InputError, did_you_mean
from toys.runs.loading.catalog import find
from toys.runs.loading.packages import package_folder
from toys.runs.schema import FORMAT, Stored, read_stored

if TYPE_CHECKING:
    from toys.analysis.probes.at_site import SiteProbe
    from toys.runs.execution.reopen import Packed
    from toys.training.job import Trained


class Recipe(Stored):
    """The content of `recipe.json`: the run that made some weights, and what it measured."""

    format: int = FORMAT
    experiment: str
    preset: str
    settings: dict[str, Any]
    seed: int
    scores: dict[str, float | None]
    versions: dict[str, str]
    others: tuple["Recipe", ...] = ()
    """Runs of other papers on the same network, whose jobs are in the same file of weights."""


class Pretrained:
    """One seed of a shipped run, with its network, its world, and the jobs trained on it."""

    def __init__(self, folder: Path) -> None:
        self.name, self._folder = folder.name, folder
        self._recipe = read_stored(Recipe, folder / "recipe.json")
        self._recipes = self._recipe, *self._recipe.others

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that trained it, by dotted key."""
        return dict(ChainMap(*(recipe.settings for recipe in self._recipes)))

    @property
    def scores(self) -> dict[str, float | None]:
        """Every number that its experiments measured from these weights."""
        return dict(ChainMap(*(recipe.scores for recipe in self._recipes)))

    @cached_property
    def model(self) -> Any:
        """The network, an NNX module with sites."""
        return self._opened.model(None)

    @property
    def jobs(self) -> list[str]:
        """The names that `trained` takes."""
        return list(dict.fromkeys(job for paper in self._papers for job in paper))

    def trained(self, job: str | None = None) -> "Trained":
        """What a job left, such as a learned edit or a dictionary. It has no history."""
        if job is None:
            return self._opened.job(None)
        for paper in self._papers:
            if job in paper.plan.jobs:
                return paper[job]
        raise InputError(f"{self.name} has no job {job!r}.{did_you_mean(job, self.jobs)}")

    def probe(self, name: str, layer: int | None = None) -> "SiteProbe":
        """One of its papers' probes, as `Results.probe` gives it."""
        known: list[str] = []
        for paper, recipe in zip(self._papers, self._recipes, strict=True):
            if hasattr(paper.plan.experiment.method, "probes"):
                known += paper.probes()
                if name in known:
                    return paper.probe(name, layer, recipe.scores)
        raise InputError(f"There is no probe {name!r}.{did_you_mean(name, known)}")

    @property
    def world(self) -> Any:
        """The world that it was trained on, which has `encode` and `decode`."""
        return self._opened.world()

    def sample(self, count: int, *, draw: int = 0) -> dict[str, Any]:
        """Held-out examples from its world, with their ground truth. Each `draw` gives others."""
        return self._opened.sample(count, draw)

    def encode(self, text: Any) -> np.ndarray:
        """The tokens of a text in the world's notation."""
        return np.asarray(self.world.encode(text))

    def decode(self, tokens: ArrayLike) -> Any:
        """The text of each token."""
        return self.world.decode(tokens)

    @property
    def _opened(self) -> "Packed":
        return self._papers[0]

    @cached_property
    def _papers(self) -> list["Packed"]:
        from toys.runs.execution.plan import Plan  # JAX is slow to import
        from toys.runs.execution.reopen import Packed

        arrays = load_file(self._folder / "weights.safetensors")
        return [
            Packed(Plan(find(each.experiment), each.settings, each.seed), each.seed, arrays)
            for each in self._recipes
        ]

    def __repr__(self) -> str:
        made = self._recipe
        return (
            f"<pretrained {self.name}: {made.experiment}, preset {made.preset}, seed {made.seed}>"
        )


def models_folder() -> Path:
    """Where the shipped models are, each in a folder of its name."""
    return package_folder("toys_figures") / "pretrained"


@overload
def pretrained() -> list[str]: ...
@overload
def pretrained(name: str) -> Pretrained: ...
def pretrained(name: str | None = None) -> list[str] | Pretrained:
    """A trained model that ships with the package; or with no name, the names of them all."""
    names = sorted(path.parent.name for path in models_folder().glob("*/recipe.json"))
    if name is None:
        return names
    if name not in names:
        raise InputError(
            f"There is no pretrained model {name!r}.{did_you_mean(str(name), names)} `toys.train` "
            "trains any experiment's network."
        )
    return Pretrained(models_folder() / name)
