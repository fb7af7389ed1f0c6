"""Train one-layer models on pairs of statements, and probe them for truth as they learn."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from sklearn.metrics import roc_auc_score

from toys.analysis.batching import map_in_batches, mean_in_batches
from toys.analysis.geometry.spectra import principal
from toys.analysis.probes.logistic import fit_whitened_logistic
from toys.models.minimal.one_layer import AttentionLayer, OneHotLayer
from toys.models.sites import observe
from toys.runs.metrics import flatten_measurements
from toys.training.job import Context, Job, Trained, fit, spaced_steps
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.latent.statements import Statements

from .spec import BLOCKS, PICTURED, VARIANTS, Settings, Toy, World

SECOND_SUBJECT = 2  # its position in a sequence
BATCH = 1024


# === The one-hot toy and the fully trained layer, each with its three controls ===
def world_of(s: World | Toy, variant: str) -> Statements:
    truthful = 1.0 if variant == "all-true" else s.truthful
    return Statements(s.facts, truthful, variant != "independent")


def next_token_loss(model: Any, tokens: Array) -> Array:
    return cross_entropy(model(tokens[:, :-1]), tokens[:, 1:])


def jobs(s: Settings) -> dict[str, Job]:
    def loss(world: Statements, batch_size: int, model: Any, context: Context) -> Array:
        return next_token_loss(model, world.sample(context.key, batch_size)[0])

    def full(variant: str) -> Job:
        sizes, norm = (2 * s.world.facts, 3, s.model.width), variant != "no-norm"
        return fit(
            lambda context: AttentionLayer(*sizes, norm=norm, key=context.key),
            partial(loss, world_of(s.world, variant), s.train.batch_size),
            adamw(s.train),
            steps=s.train.steps,
            snapshots=spaced_steps(s.train.steps, 24, 1000),
        )

    def toy(variant: str) -> Job:
        kept = (*PICTURED, *spaced_steps(s.toy.steps, 48, 500))
        return fit(
            lambda _: OneHotLayer(2 * s.toy.facts, 3, norm=variant != "no-norm"),
            partial(loss, world_of(s.toy, variant), s.toy.batch_size),
            optax.sgd(s.toy.learning_rate),
            steps=s.toy.steps,
            snapshots=kept if variant == "shared" else (),
        )

    found = {f"full-{variant}": full(variant) for variant in VARIANTS}
    return found | {f"toy-{variant}": toy(variant) for variant in VARIANTS}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    sections: dict[str, World | Toy] = {"full": s.world, "toy": s.toy}
    for variant in VARIANTS:
        for kind, section in sections.items():
            world, run = world_of(section, variant), trained[f"{kind}-{variant}"]
            examine = partial(examined, world._replace(truthful=0.5), key, s.world.test_size)
            tokens, _ = world.sample(key, 4 * s.world.test_size)
            own = examine(run.model, ("raw", "normed"))
            loss = partial(jax.jit(next_token_loss), run.model)
            own["loss"] = mean_in_batches(loss, tokens, BATCH)
            own["floor"] = world.loss_floor()
            if kind == "full":
                steps = sorted(run.snapshots)
                own |= over_training(world, steps, [examine(run.snapshots[step]) for step in steps])
            found[f"{kind}-{variant}"] = own
    found["full-shared"] |= inside(s, trained["full-shared"].model, key)
    # Flattened, since a block of the matrix is called "recall" too.
    found["toy-shared"] |= flatten_measurements(toy_blocks(s, trained["toy-shared"]))
    return found


# === A linear probe for truth, and the two phases of training ===
@jax.jit
def read_at_second_subject(model: Any, tokens: Array) -> dict[str, Array]:
    logits, read = observe(model, tokens[:, :-1], read=("raw", "normed"))
    fact = logits.shape[-1] // 2 + tokens[:, SECOND_SUBJECT]
    return {name: x[:, SECOND_SUBJECT] for name, x in read.items()} | {
        "probability": jax.nn.softmax(logits[:, -1])[jnp.arange(len(fact)), fact],
        "right": logits[:, -1].argmax(-1) == fact,
    }


def examined(
    world: Statements,
    key: PRNGKeyArray,
    count: int,
    model: Any,
    sites: tuple[str, ...] = ("normed",),
) -> dict[str, Any]:
    """A probe for the first statement's truth, and the belief in the second fact."""
    tokens, true = jax.device_get(world.sample(key, 2 * count))
    read = map_in_batches(partial(read_at_second_subject, model), tokens, BATCH)
    found = {"recall": read["right"][true].mean()}
    found |= {
        "on-true": read["probability"][true].mean(),
        "on-false": read["probability"][~true].mean(),
    }
    for site in sites:
        probe = fit_whitened_logistic(read[site][:count], true[:count])
        found[site] = roc_auc_score(true[count:], probe(read[site][count:])[:, 1])
    return found


def over_training(
    world: Statements, steps: list[int], rows: list[dict[str, Any]]
) -> dict[str, Any]:
    """Facts are memorised once they get 90% of their due probability. Never counts as the end."""
    curves = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    reached = curves["on-true"] > 0.9 * world.match, curves["normed"] > 0.75
    memorised, encoded = (min([*np.flatnonzero(each), len(steps) - 1]) for each in reached)
    return {
        "training": curves | {"step": steps},
        "memorised": steps[memorised],
        "encoded": steps[encoded],
        "normed-then": curves["normed"][memorised],
        "on-false-then": curves["on-false"][memorised],
    }


def inside(s: Settings, model: AttentionLayer, key: PRNGKeyArray) -> dict[str, Any]:
    """The first two components before and after the norm, attention, and the embeddings."""
    tokens, true = Statements(s.world.facts, 0.5).sample(key, 400)
    _, read = observe(model, tokens[:, :-1], read="*")
    found: dict[str, Any] = {"true": true, "pattern": read["pattern"].mean(0)}
    for site in ("raw", "normed"):
        found[f"{site}-points"] = principal(np.asarray(read[site][:, SECOND_SUBJECT])).modes[:, :2]
    halves = np.split(np.asarray(model.embed[...]), 2)
    subjects, attributes = (x - x.mean(0) for x in halves)
    lengths = np.linalg.norm(subjects, axis=1) * np.linalg.norm(attributes, axis=1)
    return found | {"pair-cosine": np.mean((subjects * attributes).sum(1) / lengths)}


# === The four blocks of the toy's matrix ===
def toy_blocks(s: Settings, run: Trained) -> dict[str, Any]:
    """A block's amplitude is its diagonal less the rest. It appears at half of its final one."""
    steps, n = sorted(run.snapshots), s.toy.facts
    weights = np.array([run.snapshots[step].weight[...] for step in steps])
    found: dict[str, Any] = {"steps": steps}
    found["pictures"] = weights[[steps.index(min(step, steps[-1])) for step in PICTURED]]
    pattern = np.eye(n) - 1 / n
    for name, (_, row, column, sign) in BLOCKS.items():
        block = weights[:, row * n : row * n + n, column * n : column * n + n]
        curve = sign * (block * pattern).sum((1, 2)) / (n - 1)
        cosine = curve[-1] * (n - 1) ** 0.5 / (n * block[-1].std() + 1e-30)
        appears = max(steps[np.argmax(curve >= curve[-1] / 2)], 1)
        own = {"curve": curve, "amplitude": curve[-1], "cosine": cosine, "step": appears}
        found[name] = own | {"log2-step": np.log2(appears)}
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    tokens, true = world_of(s.world, "shared").sample(key, count)
    return {"tokens": tokens, "true": true}
