"""Run random diagonal RNNs over sequences, and rebuild each sequence from the last state."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from toys.models.minimal.diagonal import DiagonalRNN
from toys.training.job import Job, Trained
from toys.worlds.randomness import generator_of
from toys.worlds.vision.sprites import SHAPES, Sprite, coverage

from .spec import KINDS, Settings, radii

Sequences = Float[np.ndarray, "count length"]
PICTURES = ("star", "heart", "letter T", "crescent")
SINGULAR = 1e16  # double precision cannot tell larger condition numbers apart
_last_state = jax.jit(lambda network, inputs: network(inputs))


# === The networks, which are drawn at random and never trained ===
def draw_network(s: Settings, kind: str, units: int, radius: float, seed: int) -> DiagonalRNN:
    """Eigenvalues are uniform over a ring; or if they are real, over its two parts of the axis."""
    random = np.random.default_rng(seed)
    if kind == "real":
        moduli = random.uniform(radius, 1, 2 * units)
        return DiagonalRNN(moduli * random.choice([-1, 1], 2 * units) + 0j)
    moduli = np.sqrt(random.uniform(radius**2, 1, units))
    widest = np.pi * (s.model.wedge if kind == "narrow" else 1)
    return DiagonalRNN(moduli * np.exp(1j * widest * random.uniform(-1, 1, units)))


def jobs(s: Settings) -> dict[str, Job]:
    return {
        kind: Job(
            init=lambda context: context.data,
            data=partial(draw_network, s, kind, s.model.units, s.model.radius),
        )
        for kind in KINDS
    }


# === Rebuilding the input by the pseudo-inverse of the Vandermonde matrix ===
def rebuild(network: DiagonalRNN, inputs: Sequences, cutoff: float) -> tuple[Sequences, float]:
    """The decoded inputs, and log₁₀ of the condition number. The RNN has single precision."""
    length = inputs.shape[1]
    states = np.asarray(_last_state(network, inputs), float)
    decoded, _, _, singular = np.linalg.lstsq(network.vandermonde(length), states.T, cutoff)
    least = singular[-1] if len(singular) == length else 0
    return decoded.T, -np.log10(max(least / singular[0], 1 / SINGULAR))


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    side, shown = s.world.side, len(PICTURES)
    tests = sample(s, trained, key, s.world.test_sequences)["inputs"]
    inputs = np.vstack([pictures(side).reshape(shown, -1), tests])

    def examine(network: DiagonalRNN) -> dict[str, Any]:
        decoded, condition = rebuild(network, inputs, s.analysis.cutoff)
        errors = np.square(decoded[shown:] - tests).mean(0) / np.square(tests).mean()
        found = {"error": errors.mean(), "condition": condition, "by-position": errors}
        return found | {"pictures": decoded[:shown].reshape(shown, side, side)}

    found: dict[str, Any] = {"pictures": inputs[:shown].reshape(shown, side, side)}
    for kind, run in trained.items():
        other = partial(draw_network, s, kind, seed=run.seed)
        by_radius = [examine(other(s.model.units, radius)) for radius in radii(s)]
        sizes = (max(round(size * side**2 / 2), 1) for size in sorted(s.analysis.sizes))
        found[kind] = examine(run.model) | {
            "eigenvalues": np.asarray(run.model.parts[...]).T,
            "error-by-radius": [each["error"] for each in by_radius],
            "condition-by-radius": [each["condition"] for each in by_radius],
            "error-by-size": [examine(other(units, s.model.radius))["error"] for units in sizes],
            "best/error": min(each["error"] for each in by_radius),
            "widest/condition": by_radius[0]["condition"],
        }
    return found


def pictures(side: int) -> Float[np.ndarray, "shown side side"]:
    shapes, ones = np.array([SHAPES.index(name) for name in PICTURES]), np.ones(len(PICTURES))
    sprites = Sprite(shapes, np.ones((len(ones), 3)), 0.48 * ones, 0 * ones, ones / 2, ones / 2)
    return np.asarray(jax.jit(coverage, static_argnums=1)(sprites, side))


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return {"inputs": generator_of(key).standard_normal((count, s.world.side**2), np.float32)}
