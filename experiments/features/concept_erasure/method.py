"""Erase a yes/no concept by R-LACE, INLP and LEACE, and probe what is left."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray
from sklearn.metrics import log_loss

from toys.analysis.geometry.spectra import principal, unit
from toys.analysis.geometry.unembeddings import whitener
from toys.analysis.interventions import erasure
from toys.analysis.interventions.erasure import Eraser, projecting_out
from toys.analysis.probes.logistic import fit_unscaled_logistic, fit_whitened_logistic
from toys.training.job import Job, Trained
from toys.worlds.features.mixed_concept import Labelled, mixed_concept
from toys.worlds.randomness import generator_of

from .spec import Analysis, Settings, World, ranks

DRAWN = 400


# === The data, and R-LACE's game, which is the only eraser that needs training ===
def parts(s: World, seed: int) -> list[Labelled]:
    """Points for the erasers, for the fresh probes, and for testing."""
    x, y = mixed_concept(np.random.default_rng(seed), s.points, s.width)
    ends = [round(fraction * s.points) for fraction in (0.6, 0.8)]
    return [Labelled(*each) for each in zip(np.split(x, ends), np.split(y, ends), strict=True)]


def jobs(s: Settings) -> dict[str, Job]:
    def data(rank: int, seed: int) -> Any:
        x, y = parts(s.world, seed)[0]
        return x.astype(np.float32), y, np.float32(rank)

    steps, count = s.train.steps, s.train.checkpoints
    return {
        f"rlace-{rank}": erasure.rlace_job(
            rate=s.train.learning_rate,
            decay=s.train.weight_decay,
            batch_size=s.train.batch_size,
            steps=steps,
            snapshots=tuple(sorted({steps * (i + 1) // count for i in range(count)})),
            data=partial(data, rank),
        )
        for rank in ranks(s)
    }


# === Every eraser, and what probes can read after it ===
def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    sets = parts(s.world, trained["rlace-1"].seed)
    (x, y), plain = sets[0], partial(fit_unscaled_logistic, penalty=s.analysis.penalty)

    def removed(relaxed: np.ndarray, rank: int) -> Eraser:
        return projecting_out(np.linalg.eigh(np.asarray(relaxed, float))[1][:, -rank:], x)

    def confusion(eraser: Eraser) -> float:
        return float(log_loss(y, plain(erased := eraser(x), y).predict_proba(erased)))

    def weights(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(plain(x, y).coef_[0])

    found_by_inlp = erasure.inlp(x, y, max(ranks(s)), weights)
    at_random = generator_of(key).normal(size=found_by_inlp.shape)
    erasers = {
        "none": projecting_out(at_random[:, :0], x),
        "leace-1": erasure.leace(x, y),
        "means-1": projecting_out(erasure.mean_difference(x, y), x),
    }
    for rank in ranks(s):
        kept = trained[f"rlace-{rank}"].snapshots.values()
        erasers[f"rlace-{rank}"] = max((removed(each, rank) for each in kept), key=confusion)
        erasers[f"inlp-{rank}"] = projecting_out(found_by_inlp[:, :rank], x)
        erasers[f"random-{rank}"] = projecting_out(at_random[:, :rank], x)

    found: dict[str, Any] = {name: after(s.analysis, each, sets) for name, each in erasers.items()}
    white = [Labelled(whitener(x)(each.x) * x.std(), each.y) for each in sets]
    eraser = projecting_out(erasure.inlp(*white[0], 1, weights), white[0].x)
    found["isotropic"] = after(s.analysis, eraser, white)
    toward_means = unit(erasure.mean_difference(x, y).T)
    for name in ("rlace-1", "inlp-1"):
        found[f"{name}/cosine"] = abs(toward_means @ erasers[name].write).item()
    for rank in ranks(s):
        found[f"rlace-{rank}/spectrum"] = np.linalg.eigvalsh(trained[f"rlace-{rank}"].model)[::-1]
    # The same two axes for every eraser: the concept's direction, and the most variance beside it.
    axes = np.column_stack([toward_means.T, principal(erasers["means-1"](x)).axes[:, 0]])
    for name in ("none", "inlp-1", "leace-1", "rlace-1"):
        found[f"{name}/points"] = (erasers[name](sets[2].x[:DRAWN]) @ axes).astype(np.float32)
    return found | {"labels": sets[2].y[:DRAWN]}


def after(s: Analysis, eraser: Eraser, sets: list[Labelled]) -> dict[str, float]:
    """Each probe's test accuracy on erased vectors, and how much the vectors changed."""
    own, fresh, test = (Labelled(eraser(x), y) for x, y in sets)
    found = {"authors": fit_unscaled_logistic(*own, penalty=s.penalty).score(*test)}
    for name, hidden in {"linear": (), "nonlinear": (s.hidden,)}.items():
        probabilities = fit_whitened_logistic(*fresh, hidden)(test.x)
        found[name] = np.mean(probabilities.argmax(1) == test.y)
    return found | {"change": np.square(test.x - sets[2].x).mean() / sets[2].x.var(0).mean()}


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """Examples drawn from the test points."""
    x, y = parts(s.world, trained["rlace-1"].seed)[2]
    rows = generator_of(key).integers(len(x), size=count)
    return {"vectors": x[rows], "labels": y[rows]}
