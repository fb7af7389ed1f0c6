"""Train Othello-GPT, probe each layer for the board, and edit the board through the probe."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from toys.analysis.batching import total
from toys.analysis.probes.at_site import SiteProbe
from toys.analysis.probes.ridge import Ridge
from toys.analysis.probes.softmax import Probe, at_site, centred, per_site, probe_job, scores
from toys.models.transformer import Transformer
from toys.training.job import Context, Job, Trained
from toys.training.optimizers import adamw
from toys.worlds.othello.boards import Truth, board_without_flips
from toys.worlds.othello.edits import Changes
from toys.worlds.othello.rules import Othello

from ..edits import Editor, Vectors, draw_cases, net_fraction, random_vectors, schedules
from ..games import GameSet, Source
from ..network import MakeNetwork, examples, network_job, read, transformer
from ..scores import guesses, play, summed_norms, tally
from ..settings import EDITS
from ..site_probes import COLOURS, RELATIVE, site_probes, stream_scales
from .baselines import against_compute, baselines
from .illustrations import example, first_game
from .spec import Settings


# === The network, and probes of each layer that are trained on its frozen activations ===
class Reader(NamedTuple):
    """What a probe reads, and from which network."""

    target: str  # a field of `Truth`
    mlp: bool = False
    network: str = "network"


READERS = {
    "mine": Reader("board"),
    "colour": Reader("colours"),
    "mine-mlp": Reader("board", mlp=True),
    "colour-mlp": Reader("colours", mlp=True),
    "untrained": Reader("board", network="untrained"),
    "flipped": Reader("flipped"),
}


def jobs(s: Settings, *, network: MakeNetwork = transformer) -> dict[str, Job]:
    source = Source(s.world, s.model.checkpoint)

    def init(context: Context) -> dict[str, Probe]:
        def stack(reader: Reader) -> Probe:
            sizes = (s.model.width, s.probe.hidden) if reader.mlp else (s.model.width,)
            classes = 2 if reader.target == "flipped" else 3
            make = partial(Probe, *sizes, classes=classes, outputs=s.world.side**2)
            return per_site(make, s.model.layers, context.key)

        return {name: stack(reader) for name, reader in READERS.items()}

    def batch(context: Context) -> dict[str, Any]:
        games = source.batch(context, s.probe.batch_size)
        streams = {name: read(each, games)[1] for name, each in context.parents.items()}
        return {
            name: examples(streams[reader.network], getattr(games, reader.target), games)
            for name, reader in READERS.items()
        }

    parents = {"network": "network", "untrained": "untrained"}
    return {
        "network": network_job(s, source, network),
        "untrained": Job(init=lambda context: network(s, context.key)),
        "probes": probe_job(
            init, batch, adamw(s.probe), steps=s.probe.steps, data=source.data, parents=parents
        ),
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    source = Source(s.world, s.model.checkpoint)
    games_key, edit_key = jax.random.split(key)
    networks = {name: trained[name].model for name in ("network", "untrained")}
    network, probes = networks["network"], trained["probes"].model
    fitted = source.games(games_key, "train", s.analysis.games)
    held_out = source.games(games_key, "validation"), source.games(games_key, "test")
    prior, ridge = baselines(networks, fitted)

    def count_batch(games: Truth) -> Any:
        outputs = {name: read(each, games) for name, each in networks.items()}
        return count(source.world, probes, prior, ridge, outputs, games)

    validation, test = (total(count_batch, games) for games in held_out)
    found = {name: value / test["positions"] for name, value in test["play"]["network"].items()}
    found["untrained/legal"] = test["play"]["untrained"]["legal"] / test["positions"]
    found |= score_probes(validation, test) | {"test-games": len(held_out[1])}

    layer = found["mine"]["layer"]
    directions = centred(at_site(probes["mine"], layer).directions())
    options = schedules(validation["norms"] / validation["positions"], s.analysis.strengths)
    for kind in EDITS:
        found[kind] = score_edits(s, kind, network, directions, options, held_out, edit_key)

    found["game"] = first_game(network, probes["mine"], layer, held_out[1])
    if "loss" in (history := trained["network"].history):
        found["training"] = {"step": history["step"][1:], "loss": history["loss"][1:]}
    if trained["network"].snapshots:
        found["compute"] = against_compute(s, trained["network"], fitted, *held_out)
    return found


# === Tables 1 and 3: probes read mine and yours, black and white, and the discs just flipped ===
@partial(jax.jit, static_argnums=0)
def count(
    world: Othello, probes: Any, prior: Array, ridge: Ridge, outputs: Any, games: Truth
) -> dict[str, Any]:
    """Right answers in a batch. `outputs` has each network's logits and residual streams."""
    residuals = {name: streams for name, (_, streams) in outputs.items()}
    boards = {"prior": tally(prior, games.board, games)}
    boards["no-flip"] = tally(board_without_flips(world, games), games.board, games)
    for name, reader in READERS.items():
        guess = guesses(scores(probes[name], residuals[reader.network]), games)
        if reader.target == "flipped":
            flipped, really = (each & games.scored[..., None] for each in (guess, games.flipped))
        else:
            boards[name] = tally(guess, getattr(games, reader.target), games)
    fitted = ridge(jnp.stack([residuals["network"], residuals["untrained"]]))
    for name, each in zip(("least-squares", "untrained-least-squares"), fitted, strict=True):
        boards[name] = tally(
            guesses(each.reshape(*each.shape[:2], 3, -1), games), games.board, games
        )
    return {
        "boards": boards,
        "f1": (2 * (flipped & really).sum((1, 2, 3)), flipped.sum((1, 2, 3)) + really.sum()),
        "play": {name: play(logits, games) for name, (logits, _) in outputs.items()},
        "norms": summed_norms(residuals["network"], games),
        "positions": games.scored.sum(),
    }


def score_probes(validation: dict[str, Any], test: dict[str, Any]) -> dict[str, Any]:
    """Each probe's scores on test games, at the layer that was best on validation games."""
    found: dict[str, Any] = {}
    for name, counted in test["boards"].items():
        has_layers = counted.accuracy.ndim > 0  # the prior and the no-flip baseline have none
        layer = validation["boards"][name].accuracy.argmax() if has_layers else ...
        found[name] = {
            "": counted.accuracy[layer],
            "by-move": counted.by_move[layer],
            "occupied": counted.on_occupied[layer],
            "boards": counted.whole_boards[layer],
        }
        if has_layers:
            found[name] |= {"layer": layer, "by-layer": counted.accuracy}
    found["mine"]["by-layer-and-move"] = test["boards"]["mine"].by_move
    f1 = np.divide(*test["f1"])
    return found | {"flipped": f1[np.divide(*validation["f1"]).argmax()], "flipped/by-layer": f1}


# === Table 2 and Figure 7: adding a probe's direction flips or erases a disc ===
def score_edits(
    s: Settings,
    kind: str,
    network: Transformer,
    directions: Array,
    options: np.ndarray,
    held_out: tuple[GameSet, GameSet],
    key: PRNGKeyArray,
) -> dict[str, Any]:
    """Choose the first layer and the strength on validation cases; score them on test cases."""
    world, layers = held_out[0].world, s.model.layers
    editor = Editor(network, "hook_attn_out")
    moves = range(world.moves // 12, world.moves // 2 + 1)  # the paper's 5 to 30 of 60
    validation, test = (
        draw_cases(games, key, kind=kind, moves=moves, centre=kind == "flip") for games in held_out
    )

    def towards(changes: Changes) -> Vectors:
        square = (changes.before != changes.after).argmax(1)
        target = changes.after[jnp.arange(len(square)), square]
        return jnp.stack([directions[:, target, square].T] * layers)

    tried = editor.errors(validation, towards, options.reshape(-1, layers)).top.mean(1)
    strength = tried.reshape(options.shape[:2]).argmin(1)
    first = np.unravel_index(tried.argmin(), options.shape[:2])[0]
    # A row for each first layer, at its own best strength, and one for no edit.
    chosen = np.pad(options[np.arange(layers), strength], ((0, 1), (0, 0)))
    errors = editor.errors(test, towards, chosen).top
    *by_layer, unedited = errors.mean(1)
    noise = random_vectors(key, layers, s.model.width)
    random = editor.errors(test, noise, chosen).top.mean(1)
    floor = editor.floor(test, layers, s.model.width).top.mean()
    probabilities = editor.probabilities(test[0], towards(test[0]), chosen)
    return {
        "errors": by_layer[first],
        "no-edit": unedited,
        "random": random[first],
        "floor": floor,
        "left": by_layer[first] / unedited,
        "random-left": random[first] / unedited,
        "net-left": net_fraction(by_layer[first], unedited, floor),
        "random-net-left": net_fraction(random[first], unedited, floor),
        "first-layer": first,
        "strength": s.analysis.strengths[strength[first]],
        "by-first-layer": np.array(by_layer),
        "random-by-first-layer": random[:-1],
        "cases": errors.shape[1],
        "example": example(world, test[0], probabilities, first),
    }


# === For exploring a run from Python ===
def world(s: Settings) -> Othello:
    return Othello(s.world.side)


def probes(
    s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray
) -> dict[str, dict[int, SiteProbe]]:
    stacks, scales = trained["probes"].model, stream_scales(s, trained["network"].model, key)
    classes = {"board": RELATIVE, "colours": COLOURS, "flipped": ("unchanged", "flipped")}
    return {
        name: site_probes(s, stacks[name], scales, range(s.model.layers), classes[reader.target])
        for name, reader in READERS.items()
        if reader.network == "network"
    }


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return Source(s.world, s.model.checkpoint).sample(key, count)
