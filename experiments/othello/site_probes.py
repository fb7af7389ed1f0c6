"""The trained probes of the board, in the form that a user applies to the network."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.probes.at_site import FittedOnUse, SiteProbe
from toys.analysis.probes.softmax import at_site, centred

from .games import BATCH, Source
from .network import STREAMS, read
from .settings import Shared

RELATIVE = ("empty", "yours", "mine")
COLOURS = ("empty", "white", "black")
Scales = Callable[[int], Float[np.ndarray, ""]]


def stream_scales(s: Shared, network: Any, key: PRNGKeyArray) -> Scales:
    """A layer's root mean square, by which the probes' inputs were divided in training.

    They take seconds to compile, so they are measured when the first is asked for.
    """

    @cache
    def of_all() -> Float[Array, " layers"]:
        games = Source(s.world, s.model.checkpoint).games(key, "train", BATCH).first(BATCH)
        squares = jnp.square(read(network, games)[1])
        return jnp.sqrt(jnp.mean(squares, (1, 2), where=games.scored.reshape(-1, 1)))

    return lambda layer: np.asarray(of_all()[layer])


def site_probes(
    s: Shared, stack: Any, scales: Scales, layers: Iterable[int], classes: tuple[str, ...]
) -> dict[int, SiteProbe]:
    """By layer, from a stack that has a probe for each of `layers`."""
    found: dict[int, SiteProbe] = {}
    for index, layer in enumerate(layers):
        probe, site = at_site(stack, index), STREAMS.replace("*", str(layer))
        directions = None if getattr(probe, "hidden", None) else centred(probe.directions()).T
        scale, classify = partial(scales, layer), partial(_probabilities, probe)
        found[layer] = FittedOnUse(site, classes, s.model.width, scale, classify, directions)
    return found


def _probabilities(probe: Any, scale: Any, x: Any) -> Float[Array, "count squares classes"]:
    return jax.nn.softmax(probe(x / scale), 1).swapaxes(1, 2)
