"""Ship the first seed of a finished run as a model that `toys.pretrained(NAME)` opens."""

import argparse
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import toys
from toys.runs.execution.reopen import Reopened, fitted_on_use
from toys.runs.execution.tasks import measure
from toys.runs.pretrained import Pretrained, Recipe, models_folder
from toys.training.fingerprint import named_leaves, to_host

NEED_SNAPSHOTS = {"training", "compute"}  # parts of the names of scores that the weights lack


def weights_of(run: toys.Results, half: Container[str]) -> dict[str, np.ndarray]:
    jobs = Reopened(run, run.seeds[0])
    arrays = {
        f"{job}:{path}": np.array(to_host(leaf), np.float16 if job in half else None, order="C")
        for job, trained in jobs.items()
        if jobs.plan.jobs[job].steps or jobs.plan.jobs[job].data
        for path, leaf in named_leaves(trained.model).items()
    }
    if hasattr(jobs.plan.experiment.method, "probes"):
        arrays |= {path: probe.weights() for path, probe in fitted_on_use(jobs.probes()).items()}
    return arrays


def recipe_of(run: toys.Results, *others: toys.Results) -> Recipe:
    scores = {k: v[0] for k, v in run.metrics.items() if NEED_SNAPSHOTS.isdisjoint(k.split("/"))}
    return Recipe(
        **run.model_dump(include={"experiment", "preset", "settings"}),
        seed=run.seeds[0],
        scores=scores,
        versions=run.environment["versions"],
        others=tuple(map(recipe_of, others)),
    )


def pack(runs: Sequence[toys.Results], folder: Path, half: Container[str] = ()) -> None:
    arrays: dict[str, np.ndarray] = {}
    for run in runs:
        for path, array in weights_of(run, half).items():
            if not np.array_equal(arrays.setdefault(path, array), array):
                raise toys.InputError(f"The runs do not share their network: {path} differs.")
    folder.mkdir(parents=True, exist_ok=True)
    save_file(arrays, folder / "weights.safetensors")
    write_recipe(recipe_of(*runs), folder)


def write_recipe(recipe: Recipe, folder: Path) -> None:
    (folder / "recipe.json").write_text(recipe.model_dump_json(indent=1) + "\n", encoding="utf-8")


def measured_again(folder: Path) -> Recipe:
    """The recipe with the scores of the stored weights, which rounding to float16 moves."""
    model, recipes = Pretrained(folder), []
    for recipe, paper in zip(model._recipes, model._papers, strict=True):
        found = measure(paper.plan, dict(paper), paper.seed)
        scores = {k: float(found[k]) if np.isfinite(found[k]) else None for k in recipe.scores}
        recipes.append(recipe.model_copy(update={"scores": scores}))
    return recipes[0].model_copy(update={"others": tuple(recipes[1:])})


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m scripts.pack", description=__doc__)
    parser.add_argument("name")
    parser.add_argument("runs", nargs="+", help="a run, and then other papers' runs of its network")
    parser.add_argument("--half", nargs="+", default=(), help="jobs to store in float16")
    given = parser.parse_args()
    target = models_folder() / given.name
    pack([*map(toys.load, given.runs)], target, given.half)
    if given.half:
        write_recipe(measured_again(target), target)
