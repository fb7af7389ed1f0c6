"""Fit linear and nonlinear alignment maps to a frozen network, and score their interventions."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.interventions.invertible_maps import RevNet, Rotation, interchange
from toys.models.layers import MLP
from toys.models.sites import observe
from toys.runs.metrics import grid
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.features import equality

from .spec import LAYERS, MAPS, Settings, groups


def maps(s: Settings) -> dict[str, dict[str, Any]]:
    """Every alignment map that is fitted, by the name of its job."""
    name = "{network}-{algorithm}-{size}-{kind}-{layer}"
    found: dict[str, dict[str, Any]] = {}
    for network, algorithm, size in groups(s):
        found |= grid(
            name, network=[network], algorithm=[algorithm], size=[size], kind=MAPS, layer=LAYERS
        )
    return found


# === Interchange interventions, in the coordinates of an invertible map ===
def intervene(
    layer: int, count: int, network: MLP, bijection: Any, data: Any, key: PRNGKeyArray
) -> tuple[Float[Array, "count 2"], Array]:
    """The network's logits after fresh interventions, and the algorithm's answers."""
    (algorithm, size), site = data, f"layers.{layer - 1}.post"
    cases = equality.interchanges(key, count, algorithm)
    sources = observe(network, cases.sources, read=site)[1][site]
    edit = partial(interchange, bijection, sources=sources, swapped=cases.swapped, size=size)
    return observe(network, cases.base, edit={site: edit})[0], cases.target


def jobs(s: Settings) -> dict[str, Job]:
    width = s.model.width

    def start(context: Context) -> MLP:
        return MLP(4 * equality.SIZE, width, width, width, 2, key=context.key)

    def task_loss(network: MLP, context: Context) -> Array:
        inputs, labels = equality.problems(context.key, s.train.batch_size)
        return cross_entropy(network(inputs), labels)

    def alignment(network: str, algorithm: str, size: int, kind: str, layer: int) -> Job:
        def init(context: Context) -> Rotation | RevNet:
            if kind == "linear":
                return Rotation(width, key=context.key)
            return RevNet(width, s.maps.blocks, s.maps.hidden, key=context.key)

        def loss(bijection: Any, c: Context) -> Array:
            count, frozen = s.maps.train.batch_size, c.parents["network"]
            with jax.default_matmul_precision("highest"):
                return cross_entropy(*intervene(layer, count, frozen, bijection, c.data, c.key))

        # As data, so that the maps of one layer and kind share a compiled program.
        data = np.int32(equality.ALGORITHMS.index(algorithm)), np.int32(size)
        return fit(
            init,
            loss,
            adamw(s.maps.train),
            steps=s.maps.train.steps,
            data=lambda seed: data,
            parents={"network": network},
        )

    return {
        "trained": fit(start, task_loss, adamw(s.train), steps=s.train.steps),
        "untrained": Job(init=start),
        **{name: alignment(**point) for name, point in maps(s).items()},
    }


# === Interchange intervention accuracy, layer by layer ===
def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    inputs, labels = equality.problems(key, s.maps.test_size)
    found = {
        f"{name}/task": np.mean(trained[name].model(inputs).argmax(1) == labels)
        for name in ("trained", "untrained")
    }
    test = jax.jit(intervene, static_argnums=(0, 1))
    for name, point in maps(s).items():
        network, run = trained[point["network"]].model, trained[name]
        logits, target = test(point["layer"], s.maps.test_size, network, run.model, run.data, key)
        found[name] = np.mean(logits.argmax(1) == target)
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return dict(zip(("inputs", "labels"), equality.problems(key, count), strict=True))
