"""Keeps every module and name of a release importable, after it has been moved or renamed.

Users' programs import them, above all the copies that `toys new --from` wrote. Nothing of ours may.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# A released module of `toys`, and the other modules that now hold its names.
MOVED: dict[str, list[str]] = {
    "analysis.bijections": ["analysis.interventions.invertible_maps"],
    "analysis.circles": ["analysis.geometry.circles"],
    "analysis.coders": ["analysis.dictionaries.targeted_sparsity"],
    "analysis.das": ["analysis.interventions.das"],
    "analysis.dictionaries": ["analysis.dictionaries.sparse_autoencoder"],
    "analysis.directions": ["analysis.geometry.steering_vectors"],
    "analysis.erasure": ["analysis.interventions.erasure"],
    "analysis.factors": ["analysis.geometry.additive"],
    "analysis.feature_trees": ["analysis.dictionaries.feature_selection"],
    "analysis.grids": ["analysis.geometry.grids"],
    "analysis.logistic": ["analysis.probes.logistic"],
    "analysis.magnitudes": ["analysis.interventions.onion_codes"],
    "analysis.margins": ["analysis.geometry.max_margin"],
    "analysis.probes": ["analysis.probes.sequence"],
    "analysis.repairs": ["analysis.interventions.corruptions"],
    "analysis.ridge": ["analysis.probes.ridge"],
    "analysis.slots": ["analysis.geometry.slots"],
    "analysis.softmax_probes": ["analysis.probes.softmax"],
    "analysis.sparsity": ["analysis.dictionaries.penalties"],
    "analysis.spectra": ["analysis.geometry.spectra"],
    "analysis.statistics": ["statistics"],
    "analysis.unembeddings": ["analysis.geometry.unembeddings"],
    "models.bags": ["models.minimal.bag_attention"],
    "models.bottleneck": ["models.minimal.bottleneck"],
    "models.convolutions": ["models.vision.convolutions"],
    "models.gpt_files": ["models.pretrained.gpt_files"],
    "models.one_layer": ["models.minimal.one_layer"],
    "models.planted": ["models.minimal.slot_memory"],
    "models.pretrained": ["models.pretrained.hugging_face"],
    "models.quadratic": ["models.minimal.quadratic"],
    "models.slots": ["models.vision.slots"],
    "models.tables": ["models.minimal.lookup_tables"],
    "models.vision": ["models.vision.heads"],
    "runs.cache": ["runs.storage.model_cache"],
    "runs.cached": ["runs.storage.cache_listing"],
    "runs.catalog": ["runs.loading.catalog", "runs.shipped"],
    "runs.cluster": ["runs.execution.backends.slurm"],
    "runs.compilation": ["runs.storage.compilation_cache"],
    "runs.config_files": ["runs.loading.config_files"],
    "runs.display": ["runs.reporting.display"],
    "runs.drawing": ["runs.reporting.drawing"],
    "runs.embeddings": ["runs.storage.embedding_cache"],
    "runs.environment": ["runs.storage.environment"],
    "runs.estimate": ["runs.execution.estimate"],
    "runs.experiment": ["runs.loading.source", "runs.settings"],
    "runs.files": ["files.atomic"],
    "runs.folder": ["runs.storage.folder"],
    "runs.freshness": ["runs.storage.digests"],
    "runs.gather": ["runs.execution.gather"],
    "runs.hosts": ["runs.execution.backends.hosts"],
    "runs.machine": ["runs.storage.machine"],
    "runs.metrics": [],
    "runs.mistakes": ["runs.loading.user_errors"],
    "runs.neighbours": ["runs.loading.user_modules"],
    "runs.placement": ["runs.execution.placement"],
    "runs.plan": ["runs.execution.plan"],
    "runs.pools": ["runs.execution.backends.local", "runs.execution.backends.processes"],
    "runs.progress": ["runs.execution.progress", "runs.reporting.tables"],
    "runs.reopen": ["runs.execution.reopen"],
    "runs.replies": ["runs.execution.backends.replies"],
    "runs.request": ["runs.loading.request"],
    "runs.resources": ["runs.execution.resources"],
    "runs.results": ["runs.schema"],
    "runs.schedule": ["runs.execution.schedule"],
    "runs.settings": [],
    "runs.starting": ["runs.loading.templates"],
    "runs.tables": ["runs.reporting.tables"],
    "runs.tasks": ["runs.execution.tasks"],
    "runs.tidy": ["runs.reporting.sheets", "runs.sweeps.sheets"],
    "runs.tracker": ["runs.execution.tracker"],
    "runs.verdict_charts": ["runs.reporting.verdict_charts"],
    "runs.verdicts": ["runs.judging.verdicts"],
    "runs.worker": ["runs.execution.backends.worker"],
    "worlds.addition": ["worlds.features.addition"],
    "worlds.archives": ["files.archives"],
    "worlds.bitboards": ["worlds.othello.bitboards"],
    "worlds.captions": ["worlds.vision.captions"],
    "worlds.coded_latents": ["worlds.latent.coded_latents"],
    "worlds.combinations": ["worlds.vision.combinations"],
    "worlds.concepts": ["worlds.latent.concepts"],
    "worlds.cooccurrence": ["worlds.latent.cooccurrence"],
    "worlds.copying": ["worlds.recurrent.copying"],
    "worlds.embedding_files": ["worlds.vision.embedding_files"],
    "worlds.equality": ["worlds.features.equality"],
    "worlds.files": ["files.reading"],
    "worlds.image_files": ["worlds.vision.image_files"],
    "worlds.lattices": ["worlds.maze.lattice"],
    "worlds.linear_systems": ["worlds.latent.linear_systems"],
    "worlds.maze_changes": ["worlds.maze.edits"],
    "worlds.maze_files": ["worlds.maze.files"],
    "worlds.maze_queries": ["worlds.maze.queries"],
    "worlds.maze_routes": ["worlds.maze.routes"],
    "worlds.maze_tokens": ["worlds.maze.tokens", "worlds.maze.words"],
    "worlds.mazes": ["worlds.maze.generators"],
    "worlds.mixed_concept": ["worlds.features.mixed_concept"],
    "worlds.othello": ["worlds.othello.rules"],
    "worlds.othello_boards": ["worlds.othello.boards"],
    "worlds.othello_changes": ["worlds.othello.edits"],
    "worlds.othello_files": ["worlds.othello.files"],
    "worlds.othello_sets": ["worlds.othello.splits"],
    "worlds.outlines": ["worlds.vision.shapes"],
    "worlds.sparse_features": ["worlds.features.sparse_features"],
    "worlds.sprite_grids": ["worlds.vision.sprite_grids"],
    "worlds.sprite_pairs": ["worlds.vision.sprite_pairs"],
    "worlds.sprites": ["worlds.vision.sprites"],
    "worlds.statements": ["worlds.latent.statements"],
    "worlds.taxonomies": ["worlds.latent.taxonomies"],
    "worlds.topics": ["worlds.latent.topics"],
    "worlds.trees": ["worlds.latent.trees"],
}
# A released name, and what it is called now.
RENAMED = {
    "analysis.coders.ReluCoder": "FreeNormAutoencoder",
    "analysis.coders.coder_job": "targeted_job",
    "analysis.grids.neighbour_share": "neighbour_fraction",
    "analysis.logistic.fit_heads": "fit_multinomial",
    "analysis.logistic.fit_logistic": "fit_whitened_logistic",
    "analysis.logistic.fit_plain": "fit_unscaled_logistic",
    "analysis.repairs.Damage": "Corruption",
    "runs.catalog.shipped": "shipped_run",
    "runs.cluster.Errand": "ClusterTask",
    "runs.estimate.estimate": "estimate_plan",
    "runs.estimate.refuse_crowd": "refuse_too_many_workers",
    "runs.folder.namesakes": "numbered_folders",
    "runs.metrics.SHARE": "FRACTION",
    "runs.mistakes.Mistake": "UserCodeError",
    "runs.settings.TWO_WAYS": "AMBIGUOUS_THOUSANDS",
    "runs.tasks.Brief": "RunnerSetup",
    "runs.tasks.Workbench": "TaskRunner",
    "worlds.combinations.spread": "evenly_spaced",
    "worlds.maze_tokens.close_up": "drop_padding",
}
# A built-in experiment was one module, and is now a package of these.
PAPER_PARTS = ("spec", "method", "plots")


def _successors(module: str) -> list[str] | None:
    """Where a released module's names may be now, or None if it is not one of those."""
    package, _, rest = module.partition(".")
    if package == "toys" and rest in MOVED:
        return [f"toys.{each}" for each in MOVED[rest]]
    if package == "toys_experiments" and rest.count(".") == 1:
        return [f"{module}.{part}" for part in PAPER_PARTS]
    return None


def _look_up(module: ModuleType, name: str) -> Any:
    """A module's `__getattr__`, which Python calls for the names that it lacks."""
    owners = [module.__name__, *(_successors(module.__name__) or ())]
    prefix = f"{module.__name__}.".removeprefix("toys.")
    if name == "__all__":
        current = [each for owner in owners for each in vars(import_module(owner))]
        former = [each.removeprefix(prefix) for each in RENAMED if each.startswith(prefix)]
        return [each for each in current + former if not each.startswith("_")]
    is_submodule = "__path__" in vars(module) and find_spec(f"{module.__name__}.{name}")
    if not (name.startswith("__") or is_submodule):
        renamed = RENAMED.get(prefix + name, name)
        for owner in map(import_module, owners):
            if renamed in vars(owner):
                return vars(owner)[renamed]
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


class _Loader(Loader):
    """Runs the module that has the name today, if there is one, and adds its released names."""

    def __init__(self, current: Loader | None) -> None:
        self._current = current

    def __getattr__(self, name: str) -> Any:
        return getattr(self._current, name)  # for tools that ask a loader for source or files

    def exec_module(self, module: ModuleType) -> None:
        if self._current:
            self._current.exec_module(module)
        vars(module)["__getattr__"] = partial(_look_up, module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if _successors(name) is None:
            return None
        spec = PathFinder.find_spec(name, path)
        if name.startswith("toys_experiments.") and not (spec and spec.submodule_search_locations):
            return None
        if spec is None or spec.loader is None:
            return ModuleSpec(name, _Loader(None))
        spec.loader = _Loader(spec.loader)
        return spec


def install() -> None:
    """Put the finder before Python's own, so that it also sees the modules that still exist."""
    sys.meta_path.insert(0, _Finder())
