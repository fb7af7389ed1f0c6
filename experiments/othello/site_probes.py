"""The trained probes of the board, in the form that a user applies to the network."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.probes.at_site import SiteProbe
from toys.analysis.probes.softmax import at_site, centred

from .games import BATCH, Source
from .network import STREAMS, read
from .settings import Shared

RELATIVE = ("empty", "yours", "mine")
COLOURS = ("empty", "white", "black")


def stream_scales(s: Shared, network: Any, key: PRNGKeyArray) -> Float[Array, " layers"]:
    """Each layer's root mean square, by which the probes' inputs were divided in training."""
    games = Source(s.world, s.model.checkpoint).games(key, "train", BATCH).first(BATCH)
    squares = jnp.square(read(network, games)[1])
    return jnp.sqrt(jnp.mean(squares, (1, 2), where=games.scored.reshape(-1, 1)))


def site_probes(
    s: Shared, stack: Any, scales: Array, layers: Iterable[int], classes: tuple[str, ...]
) -> dict[int, SiteProbe]:
    """By layer, from a stack that has a probe for each of `layers`."""
    found = {}
    for index, layer in enumerate(layers):
        probe, site = at_site(stack, index), STREAMS.replace("*", str(layer))
        directions = None if getattr(probe, "hidden", None) else centred(probe.directions()).T
        classify = partial(_probabilities, probe, scales[layer])
        found[layer] = SiteProbe(site, classes, s.model.width, classify, directions)
    return found


def _probabilities(probe: Any, scale: Array, x: Any) -> Float[Array, "count squares classes"]:
    return jax.nn.softmax(probe(x / scale), 1).swapaxes(1, 2)
