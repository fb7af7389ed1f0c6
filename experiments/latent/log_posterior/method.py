"""Train next-token models of coded latents, and relate their features to the exact posterior."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from math import comb
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from scipy.special import entr, log_softmax
from sklearn.metrics import r2_score

from toys.analysis.batching import batches
from toys.analysis.dictionaries.penalties import matched_correlation
from toys.analysis.probes.logistic import fit_whitened_logistic
from toys.models.layers import NormedMLP
from toys.models.pretrained.hugging_face import Pretrained
from toys.models.sites import observe
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import expected_cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.latent.coded_latents import HiddenBit, NoisyBits, Table, random_code
from toys.worlds.latent.concepts import bayesian_network
from toys.worlds.randomness import generator_of

from ..words import PAIRS
from .autoencoders import dictionary_job
from .language import probes_by_directions
from .spec import (
    DICTIONARIES,
    Settings,
    World,
    chains,
    graphs,
    noisy_name,
    sparsest_large_graph,
    studied,
)

CHAIN = 3  # latents in a chain
LARGE = 2**22  # entries, from which a table of signs is kept in bytes
PROBED = 4096  # examples that a probe is fitted to


# === The worlds. Each is a table of every input, with its probability and its exact target ===
def worlds(s: Settings) -> dict[str, Callable[[int], HiddenBit | NoisyBits]]:
    """Each world as a function of the seed. A seed's chains share one prior and one code."""
    w = s.world

    def chain(size: int, seed: int) -> HiddenBit:
        random = np.random.default_rng(seed)
        prior = bayesian_network(random, CHAIN, None, w.lowest)
        return HiddenBit(prior, random_code(random, CHAIN, 24)[:, :size])

    def graph(latents: int, edges: int, seed: int, size: int | None = None) -> HiddenBit:
        random = np.random.default_rng([seed, latents, edges])
        prior = bayesian_network(random, latents, edges * latents / comb(latents, 2), w.lowest)
        whole = HiddenBit(prior, random_code(random, latents, size or most_bits(w, latents)))
        sizes = () if size else range(max(2, w.bits_per_latent * latents), whole.code.shape[1])
        growing = (HiddenBit(prior, whole.code[:, :each]) for each in sizes)
        return next((each for each in growing if each.limits()["bits"] >= w.ceiling), whole)

    def noisy(noise: float, sharpness: float, seed: int) -> NoisyBits:
        logits = np.random.default_rng([seed, 1]).normal(size=(2**CHAIN, s.noisy.tokens))
        return NoisyBits(*chain(s.noisy.size, seed), noise, sharpness * logits)

    return {
        **{name: partial(chain, point["size"]) for name, point in chains(s).items()},
        **{name: partial(graph, *point.values()) for name, point in graphs(s).items()},
        **{f"bits-{n}": partial(graph, *sparsest_large_graph(s), size=n) for n in w.fewer_bits},
        **{noisy_name(*c): partial(noisy, *c) for c in product(s.noisy.noises, s.noisy.sharpness)},
    }


def most_bits(s: World, latents: int) -> int:
    return max(2 * latents + 8, s.bits_per_latent * latents)


def padded(s: World, name: str, world: HiddenBit | NoisyBits) -> Table:
    """The world's table. A graph's varies in size with the seed, so it is padded with zeros."""
    table = world.table(np.int8) if isinstance(world, HiddenBit) else world.table()
    if name.startswith("graph"):
        size = most_bits(s, len(world.prior).bit_length() - 1)
        rows = (0, len(world.prior) * size - len(table.inputs))
        columns = (0, 2 * size - table.inputs.shape[1])
        inputs = np.pad(table.inputs, (rows, columns))
        targets = np.pad(table.targets, (rows, (0, 0)))
        table = Table(inputs, np.pad(table.probabilities, rows), targets)
    inputs, *others = table
    if inputs.dtype != np.int8 or inputs.size < LARGE:
        inputs = inputs.astype(np.float32)
    return Table(inputs, *(each.astype(np.float32) for each in others))


# === A model for each world, and sparse autoencoders of one model's features ===
def jobs(s: Settings) -> dict[str, Job]:
    if s.language.name:
        Pretrained(s.language.name)  # a wrong name is refused before anything is written
        return {}

    def init(context: Context) -> NormedMLP:
        inputs, outputs = (x.shape[1] for x in (context.data.inputs, context.data.targets))
        return NormedMLP(inputs, s.model.width, s.model.layers, outputs, key=context.key)

    def loss(model: NormedMLP, context: Context) -> Array:
        inputs, probabilities, targets = context.data
        rows = jax.random.choice(context.key, len(inputs), (s.train.batch_size,), p=probabilities)
        return expected_cross_entropy(model(jnp.float32(inputs[rows])), targets[rows])

    def data(name: str, seed: int) -> Table:
        return padded(s.world, name, worlds(s)[name](seed))

    found = {
        name: fit(init, loss, adamw(s.train), steps=s.train.steps, data=partial(data, name))
        for name in worlds(s)
    }
    found["features"] = Job(
        init=lambda c: (read(c.parents["model"], c.data)[0], c.data.probabilities),
        data=partial(data, studied(s.noisy)),
        parents={"model": studied(s.noisy)},
    )
    kinds: Any = DICTIONARIES
    return found | {kind: dictionary_job(s.dictionary, kind, "features") for kind in kinds}


@jax.jit
def read(model: NormedMLP, table: Table) -> tuple[Array, Array]:
    """The features and the logits of every input."""
    logits, sites = observe(model, jnp.float32(table.inputs), table.probabilities, read="features")
    return sites["features"], logits


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    if s.language.name:
        return probes_by_directions(s.language, generator_of(key))
    found: dict[str, Any] = {}
    families: dict[str, list[Any]] = {"chain": [], "graph": [], "noise": []}
    random = generator_of(key)
    for name, make in worlds(s).items():
        world = make(trained[name].seed)
        if isinstance(world, HiddenBit):
            found[name] = probe(world, trained[name], random)
        else:
            found[name] = regress(world, trained[name], random)
            if name == studied(s.noisy):
                found["dictionary"] = score_dictionaries(world, trained, random)
        families.get(name.partition("-")[0], []).append(found[name])
    for family, members in families.items():
        found[family] = jax.tree.map(lambda *values: np.mean(values), *members)
    return found


def excess_loss(table: Table, logits: Array, floor: float) -> float:
    """The exact expected cross-entropy, less the least that any model could have."""
    log_probabilities = log_softmax(np.asarray(logits, float)[: len(table.inputs)], 1)
    return float(-table.probabilities @ (table.targets * log_probabilities).sum(1) - floor)


# === Figure 2: linear probes for the latents, beside the Bayes ceiling ===
def probe(world: HiddenBit, run: Trained, random: np.random.Generator) -> dict[str, Any]:
    """Accuracy for each latent, and for all at once, as an exact mean over every input."""
    table, limits = world.table(np.int8), world.limits()
    latents, weights = world.latents.astype(bool), table.probabilities
    rows = random.choice(len(latents), PROBED, p=weights)
    found = {"ceiling": limits, "observed": world.code.shape[1]}
    for name, model in {"untrained": run.untrained, "trained": run.model}.items():
        features, logits = jax.device_get(read(model, run.data))
        predict = fit_whitened_logistic(features[rows], latents[rows])
        guesses = np.vstack([predict(each) for each in batches(features[: len(latents)], PROBED)])
        right = (guesses > 0.5) == latents
        found[name] = {"bits": weights @ right.mean(1), "states": weights @ right.all(1)}
    return found | {"excess-loss": excess_loss(table, logits, limits["loss"])}


# === The theorem: features are linear in the log-posterior ===
def regress(world: NoisyBits, run: Trained, random: np.random.Generator) -> dict[str, Any]:
    """R² of the features and logits on the log-posterior, the posterior and the raw bits."""
    table = world.table()
    log_posterior = world.log_posterior()
    weights = table.probabilities
    # Half of the contexts with a flipped bit. The noiseless ones would all fit exactly.
    held_out = (world.flips.min(1) > 0) & (random.permutation(len(weights)) % 2 == 0)
    features, logits = read(run.model, run.data)

    def centred(x: Any) -> np.ndarray:
        return np.asarray(x - np.mean(x, 1, keepdims=True), float)

    def variance(x: np.ndarray) -> float:
        return float(weights @ np.square(x - np.average(x, 0, weights)).sum(1))

    def r2(x: np.ndarray, y: np.ndarray, fitted: Any = ~held_out, scored: Any = held_out) -> Any:
        x = np.column_stack([x, np.ones(len(x))])
        roots = np.sqrt(weights * fitted)[:, None]
        guesses = x @ np.linalg.lstsq(roots * x, roots * y)[0]
        return r2_score(y, guesses, sample_weight=weights * scored, multioutput="variance_weighted")

    inputs = {
        "log-posterior": log_posterior,
        "posterior": np.exp(log_posterior),
        "bits": table.inputs,
    }
    targets = {
        "features": np.asarray(features, float),
        "untrained": np.asarray(read(run.untrained, run.data)[0], float),
        "logits": centred(logits),
        "exact": centred(np.log(table.targets)),
    }
    found = {
        target: {name: r2(x, y) for name, x in inputs.items()} for target, y in targets.items()
    }
    found["exact"]["advantage"] = found["exact"]["log-posterior"] - found["exact"]["posterior"]
    return found | {
        "everywhere": r2(log_posterior, targets["features"], True, True),
        "remainder": variance(centred(world.identity()[1])) / variance(targets["exact"]),
        "excess-loss": excess_loss(table, logits, weights @ entr(table.targets).sum(1)),
    }


# === Table 2: how well each sparse autoencoder recovers the posterior ===
def score_dictionaries(
    world: NoisyBits, trained: Mapping[str, Trained], random: np.random.Generator
) -> dict[str, Any]:
    """Score each on one large batch of contexts, since batch top-k needs a batch."""
    rows = random.choice(len(world.flips), 4 * PROBED, p=world.table().probabilities)
    x, posterior = trained["features"].model[0][rows], np.exp(world.log_posterior())[rows]
    models = {kind: trained[kind].model for kind in DICTIONARIES}
    found: dict[str, Any] = {}
    for name, model in (models | {"untrained": trained["structured"].untrained}).items():
        code = np.asarray(model.encode(x), float)
        even = np.full(len(x), 1 / len(x))
        found[name] = {
            "correlation": matched_correlation(np.exp(code - code.max(0)), posterior, even),
            "active": (code > 0).sum(1).mean(),
            "explained": 1 - np.square(model(x) - x).mean() / x.var(0).mean(),
        }
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """Examples from the world of the first job, or a language model's word pairs."""
    if s.language.name:
        return {"pairs": generator_of(key).choice(np.vstack([*PAIRS.values()]), count)}
    name, make = next(iter(worlds(s).items()))
    world: Any = make(trained[name].seed)
    inputs, probabilities, targets = world.table()
    rows = generator_of(key).choice(len(inputs), count, p=probabilities)
    tokens = targets[rows].argmax(1)
    return {"inputs": inputs[rows], "targets": tokens, "latents": world.latents[rows]}
