"""The trained models that ship with the package. Opening one trains and downloads nothing."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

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


class Pretrained:
    """One seed of a shipped run, with its network, its world, and the jobs trained on it."""

    def __init__(self, folder: Path) -> None:
        self.name, self._folder = folder.name, folder
        self._recipe = read_stored(Recipe, folder / "recipe.json")

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that trained it, by dotted key."""
        return dict(self._recipe.settings)

    @property
    def scores(self) -> dict[str, float | None]:
        """Every number that its experiment measured from these weights."""
        return dict(self._recipe.scores)

    @cached_property
    def model(self) -> Any:
        """The network, an NNX module with sites."""
        return self._opened.model(None)

    @property
    def jobs(self) -> list[str]:
        """The names that `trained` takes."""
        return list(self._opened)

    def trained(self, job: str | None = None) -> "Trained":
        """What a job left, such as a learned edit or a dictionary. It has no history."""
        return self._opened.job(job)

    def probe(self, name: str, layer: int | None = None) -> "SiteProbe":
        """One of the paper's probes, as `Results.probe` gives it."""
        return self._opened.probe(name, layer, self._recipe.scores)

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

    @cached_property
    def _opened(self) -> "Packed":
        from toys.runs.execution.plan import Plan  # JAX is slow to import
        from toys.runs.execution.reopen import Packed

        recipe = self._recipe
        plan = Plan(find(recipe.experiment), recipe.settings, recipe.seed)
        return Packed(plan, recipe.seed, self._folder / "weights.safetensors")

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
