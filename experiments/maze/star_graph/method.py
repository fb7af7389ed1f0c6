"""Train transformers on star graphs by the next token, by joint prediction, and in reverse."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from toys.analysis.batching import map_in_batches
from toys.models.architecture import Architecture
from toys.models.joint_prediction import JointPredictor
from toys.models.transformer import Transformer
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import for_transformer
from toys.worlds.maze.stars import Stars

from .spec import OBJECTIVES, Settings

BATCH, RECORDED = 200, 128


# === Three objectives, on the same graphs and from the same weights ===
def posed(objective: str, graphs: Mapping[str, Array]) -> tuple[Array, Int[Array, "batch length"]]:
    """The inputs for teacher forcing, and the answers that their last positions must give."""
    answers = graphs["paths"][:, ::-1] if objective == "reversed" else graphs["paths"]
    return jnp.hstack([graphs["prompts"], answers[:, :-1]]), answers


@partial(jax.jit, static_argnums=0)
def hits(objective: str, network: Any, graphs: Mapping[str, Array]) -> Bool[Array, "batch length"]:
    """All of a row are right exactly when greedy decoding gives the path."""
    tokens, answers = posed(objective, graphs)
    return jnp.asarray(network(tokens)[:, -answers.shape[1] :].argmax(-1) == answers)


def jobs(s: Settings) -> dict[str, Job]:
    stars, t, length = world(s), s.train, s.world.length
    horizon = s.joint.horizon or length - 1
    architecture = Architecture(
        vocabulary=len(stars.vocabulary),
        context=stars.prompt_length + length,
        fused_attention=True,
        **s.model.model_dump(),
    )

    def init(objective: str, context: Context) -> Transformer | JointPredictor:
        if objective == "joint":
            return JointPredictor(architecture, horizon, key=context.key)
        return Transformer(architecture, key=context.key)

    def loss(objective: str, network: Any, context: Context) -> Array:
        tokens, answers = posed(objective, stars.sample(context.key, t.batch_size // t.passes))
        if objective != "joint":
            return cross_entropy(network(tokens)[:, -length:], answers)
        logits = network.ahead(tokens, length)
        places = np.arange(length)[:, None] + np.arange(1, horizon + 1)
        later = answers[:, places.clip(max=length - 1)]
        joint = cross_entropy(logits[:, :, 1:], later, jnp.asarray(places < length))
        return cross_entropy(logits[:, :, 0], answers) + s.joint.weight * joint

    def record(objective: str, network: Any, context: Context) -> dict[str, Array]:
        return {
            "exact": hits(objective, network, stars.sample(context.key, RECORDED)).all(1).mean()
        }

    return {
        objective: fit(
            partial(init, objective),
            partial(loss, objective),
            for_transformer(t),
            passes=t.passes,
            bfloat16=t.bfloat16,
            steps=t.steps,
            record=partial(record, objective),
        )
        for objective in OBJECTIVES
    }


# === Whole paths, and each step given the true ones before it ===
def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    graphs, found = sample(s, trained, key, s.world.test_graphs), {}
    for objective, run in trained.items():
        right = map_in_batches(partial(hits, objective, run.model), graphs, BATCH)
        found[objective] = {
            "exact": right.all(1).mean(),
            "by-step": right.mean(0),
            "first-step": right[:, 1].mean(),
            "later-steps": right[:, 2:].all(1).mean(),
            "training": {name: run.history[name] for name in ("step", "exact")},
        }
    return found


# === For exploring a run from Python ===
def world(s: Settings) -> Stars:
    return Stars(s.world.arms, s.world.length, s.world.labels)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return jax.jit(world(s).sample, static_argnums=1)(key, count)
