"""Recover a random grammar's hidden symbols level by level, clustering tuples by context."""

import warnings
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from jaxtyping import Int, PRNGKeyArray
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import confusion_matrix

from toys.training.job import Job, Trained
from toys.worlds.latent.hierarchies import Grammar, Symbols
from toys.worlds.randomness import generator_of

from .spec import CONTEXTS, SHALLOWEST, Settings, World, multiples

Labels = Int[np.ndarray, " tuples"]  # the learned parent of every possible tuple


def jobs(s: Settings) -> dict[str, Job]:
    return {}


# === The learner ===
def tuples(w: World, level: Symbols) -> Symbols:
    """A number for each run of siblings."""
    codes = level[:, :: w.branching].astype(np.uint16)
    for place in range(1, w.branching):
        codes *= w.symbols
        codes += level[:, place :: w.branching]
    return codes


def cluster(s: Settings, first: np.ndarray, context: Symbols, seed: int) -> Labels:
    """Tuples with the same parent have the same cousins on average. Unseen ones get label 0."""
    v, kinds = s.world.symbols, s.world.symbols**s.world.branching
    counts = [np.bincount(v * first.astype(int) + each, minlength=kinds * v) for each in context.T]
    sums = np.hstack([each.reshape(kinds, v) for each in counts])
    seen, labels = sums.any(1), np.zeros(kinds, np.uint8)
    means = sums[seen] / sums[seen].sum(1, keepdims=True)
    k_means = KMeans(min(v, len(means)), n_init=s.analysis.restarts, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # too few samples
        labels[seen] = k_means.fit_predict(means)
    return labels


def learn(s: Settings, tokens: Symbols, context: str, seed: int) -> Iterator[Labels]:
    """Each level's labels, from the tokens up to the symbols just below the root."""
    b, level = s.world.branching, tokens
    while level.shape[1] > b:
        # The control has as many symbols of context: the first token under each cousin.
        under_each = tokens[:, :: tokens.shape[1] // level.shape[1]]
        cousins = (level if context == "latents" else under_each)[:, b : b * b]
        codes = tuples(s.world, level)
        labels = cluster(s, codes[:, 0], cousins, seed)
        level = labels.take(codes)
        yield labels


def agreement(w: World, learned: list[Labels], levels: list[Symbols]) -> float:
    """With the true symbols just below the root, under the best renaming of the learned ones."""
    parsed = levels[-1]
    for labels in learned:
        parsed = labels[tuples(w, parsed)]
    table = confusion_matrix(levels[1].ravel(), parsed.ravel(), labels=range(w.symbols))
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


# === Figure 3: accuracy against the sample's size, for each m ===
def curves(s: Settings, synonyms: int, depth: int, seed: int) -> dict[str, list[float]]:
    w, random = s.world, np.random.default_rng([seed, synonyms, depth])
    grammar = Grammar.draw(random, w.symbols, synonyms, w.branching, depth)
    sizes = np.ceil(multiples(s) * w.symbols * synonyms**3).astype(int)
    tokens = grammar.sample(random, sizes[-1])[-1]
    test = grammar.sample(random, s.analysis.test_strings)
    return {
        context: [agreement(w, [*learn(s, tokens[:n], context, seed)], test) for n in sizes]
        for context in CONTEXTS
    }


def threshold(s: Settings, accuracies: list[float]) -> float:
    """The multiple of vm³ from which accuracy stays over half way from chance to 1."""
    half = (1 + 1 / s.world.symbols) / 2
    below = np.flatnonzero(np.array(accuracies) < half)
    if not below.size or below[-1] == len(accuracies) - 1:
        return np.nan
    pair = slice(below[-1], below[-1] + 2)
    return float(np.exp(np.interp(half, accuracies[pair], np.log(multiples(s)[pair]))))


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    seed, synonyms = int(generator_of(key).integers(2**31)), sorted(s.world.synonyms)
    depths = range(SHALLOWEST, s.world.depth + 1)
    cells = {*product(synonyms, depths[-1:]), *product(synonyms[:1], depths)}
    every = {cell: curves(s, *cell, seed) for cell in cells}
    found: dict[str, Any] = {}
    for context in CONTEXTS:
        by_m = [every[m, depths[-1]][context] for m in synonyms]
        by_depth = [every[synonyms[0], depth][context] for depth in depths]
        found[context] = {"by-m": by_m, "by-depth": by_depth, "accuracy": np.mean(by_m, 0)[-1]}
    log_by_m, log_by_depth = (
        np.log([threshold(s, each) for each in found["latents"][name]])
        for name in ("by-m", "by-depth")
    )
    log_m = np.log(synonyms)
    found["latents"] |= {
        "thresholds": np.exp(log_by_m) * s.world.symbols * np.power(synonyms, 3),
        "constant": np.exp(log_by_m.mean()),
        "exponent": 3 + np.cov(log_m, log_by_m)[0, 1] / np.var(log_m, ddof=1),
        "per-level": np.exp((log_by_depth[-1] - log_by_depth[0]) / max(len(depths) - 1, 1)),
    }
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """Trees of a new grammar with the fewest synonyms. Level 0 is the root."""
    w, random = s.world, generator_of(key)
    grammar = Grammar.draw(random, w.symbols, min(w.synonyms), w.branching, w.depth)
    *hidden, tokens = grammar.sample(random, count)
    levels = {f"level_{index}": level for index, level in enumerate(hidden)}
    return {"tokens": tokens, **levels, "rules": grammar.rules}
