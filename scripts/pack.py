"""Ship the first seed of a finished run as a model that `toys.pretrained(NAME)` opens.

Usage: python -m scripts.pack NAME RUN
"""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import toys
from toys.runs.execution.reopen import Reopened
from toys.runs.pretrained import Recipe, models_folder
from toys.training.fingerprint import named_leaves, to_host


def pack(run: toys.Results, folder: Path) -> None:
    jobs = Reopened(run, run.seeds[0])
    arrays = {
        f"{job}:{path}": np.array(to_host(leaf), order="C")
        for job, trained in jobs.items()
        for path, leaf in named_leaves(trained.model).items()
    }
    recipe = Recipe(
        **run.model_dump(include={"experiment", "preset", "settings"}),
        seed=jobs.seed,
        scores={name: values[0] for name, values in run.metrics.items()},
        versions=run.environment["versions"],
    )
    folder.mkdir(parents=True, exist_ok=True)
    save_file(arrays, folder / "weights.safetensors")
    (folder / "recipe.json").write_text(recipe.model_dump_json(indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    pack(toys.load(sys.argv[2]), models_folder() / sys.argv[1])
