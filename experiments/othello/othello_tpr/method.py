"""Train tensor product probes beside linear ones, and compare their accuracy and geometry."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from toys.analysis.batching import total
from toys.analysis.geometry import grids
from toys.analysis.probes.at_site import SiteProbe
from toys.analysis.probes.softmax import (
    Examples,
    LowRankProbe,
    Probe,
    TensorProbe,
    at_site,
    centred,
    per_site,
    probe_job,
)
from toys.training.job import Context, Job, Trained
from toys.training.optimizers import adamw
from toys.worlds.othello.boards import Truth, board_without_flips
from toys.worlds.othello.rules import Othello
from toys.worlds.randomness import generator_of

from ..edits import Editor, draw_cases, schedules
from ..games import Source
from ..network import MakeNetwork, examples, network_job, read, transformer
from ..scores import guesses, summed_norms, tally
from ..site_probes import RELATIVE, site_probes, stream_scales
from .rebinding import net_errors, score_edits
from .spec import CONTROLS, EDITORS, ERRORS, GEOMETRIES, Settings, matched_rank, roles


# === The probes, and controls that are trained on a random code of boards ===
def makers(s: Settings) -> dict[str, Callable[..., Any]]:
    """How to make each probe, given a key."""
    width, side, squares = s.model.width, s.world.side, s.world.side**2
    tensor = partial(TensorProbe, width, classes=3, filler=s.factors.filler)
    made: dict[str, Callable[..., Any]] = {
        "linear": partial(Probe, width, classes=3, outputs=squares),
        "trilinear": partial(tensor, (side, s.factors.axis), (side, s.factors.axis)),
    }
    made |= dict.fromkeys(GEOMETRIES, partial(tensor, (squares, s.factors.role)))
    made |= {f"bilinear-{role}": partial(tensor, (squares, role)) for role in s.factors.other_roles}
    made.pop(f"bilinear-{s.factors.role}", None)
    for role in roles(s):
        rank = matched_rank(s, "low-rank", role)
        made[f"low-rank-{role}"] = partial(LowRankProbe, width, rank, classes=3, outputs=squares)
    return made


def jobs(s: Settings, *, network: MakeNetwork = transformer) -> dict[str, Job]:
    source, layer, squares = Source(s.world, s.model.checkpoint), s.factors.layer, s.world.side**2

    def init(context: Context) -> dict[str, Any]:
        keys = jax.random.split(context.key, len(makers(s)))
        return {
            name: per_site(make, s.model.layers if name in EDITORS else 1, key)
            for key, (name, make) in zip(keys, makers(s).items(), strict=True)
        }

    def batch(context: Context) -> dict[str, Any]:
        games_key, noise_key = jax.random.split(context.key)
        games = source.batch(context._replace(key=games_key), s.probe.batch_size)
        residuals = read(context.parents["network"], games)[1]
        found = {}
        for name in makers(s):
            streams = residuals if name in EDITORS else residuals[None, layer]
            found[name] = examples(streams, games.board, games)
        return found | controls(context, games, noise_key)

    def controls(context: Context, games: Truth, key: PRNGKeyArray) -> dict[str, Examples]:
        noise, found = jax.random.randint(key, games.board.shape, 0, 3), {}
        for name, board in zip(CONTROLS, (games.board, noise), strict=True):
            code = jax.nn.one_hot(board, 3).reshape(1, -1, 3 * squares) @ context.parents["code"]
            found[name] = examples(code, board, games)
        return found

    def init_linear_controls(context: Context) -> dict[str, Any]:
        return dict.fromkeys(CONTROLS, per_site(makers(s)["linear"], 1, context.key))

    def control_batch(context: Context) -> dict[str, Examples]:
        games_key, noise_key = jax.random.split(context.key)
        games = source.batch(context._replace(key=games_key), s.probe.batch_size)
        return controls(context, games, noise_key)

    options: dict[str, Any] = {"steps": s.probe.steps, "data": source.data}
    parents = {"network": "network", "code": "code"}
    return {
        "network": network_job(s, source, network),
        # The controls' activations: a random vector for each square and state, added up.
        "code": Job(
            init=lambda context: jax.random.normal(context.key, (3 * squares, s.model.width))
        ),
        "probes": probe_job(init, batch, adamw(s.probe), parents=parents, **options),
        "linear-controls": probe_job(
            init_linear_controls, control_batch, adamw(s.probe), parents={"code": "code"}, **options
        ),
    }


# === Accuracy against size, and the interventions ===
@partial(jax.jit, static_argnums=(0, 1))
def count(world: Othello, layer: int, directions: Array, residuals: Array, games: Truth) -> Any:
    logits = jnp.einsum("nw,pwco->pnco", residuals[layer], directions)
    guessed = jnp.concatenate([guesses(logits, games), board_without_flips(world, games)[None]])
    return tally(guessed, games.board, games), summed_norms(residuals, games)


def truncated(directions: Array, rank: int) -> np.ndarray:
    """The linear probe's directions, cut to a rank by SVD."""
    left, values, right = np.linalg.svd(np.reshape(directions, (len(directions), -1)), False)
    return np.reshape(left[:, :rank] * values[:rank] @ right[:rank], directions.shape)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    source = Source(s.world, s.model.checkpoint)
    (games_key, edit_key) = jax.random.split(key)
    network, stacks, layer = trained["network"].model, trained["probes"].model, s.factors.layer
    probes = {name: at_site(each, layer if name in EDITORS else 0) for name, each in stacks.items()}
    probes[f"bilinear-{s.factors.role}"] = probes["bilinear"]
    directions = {name: probe.directions() for name, probe in probes.items()}
    del directions["coded"], directions["independent"]
    for role in roles(s):
        directions[f"svd-{role}"] = truncated(directions["linear"], matched_rank(s, "svd", role))
    stacked = jnp.stack(list(directions.values()))

    def count_batch(games: Truth) -> Any:
        return count(source.world, layer, stacked, read(network, games)[1], games)

    held_out = source.games(games_key, "validation"), source.games(games_key, "test")
    (seen, norms), (test, _) = (total(count_batch, games) for games in held_out)
    found: dict[str, Any] = dict(zip([*directions, "no-flip"], test.accuracy, strict=True))
    found |= {name: found[f"{name}-{s.factors.role}"] for name in ("svd", "low-rank")}
    found |= recovery(s, directions) | geometry(source.world, probes)
    found |= linear_geometry("linear", probes["linear"])
    for name, stack in trained["linear-controls"].model.items():
        found |= linear_geometry(f"linear-{name}", at_site(stack, 0))

    games = held_out[1].first(64)
    found["bindings"] = bindings(probes["bilinear"], read(network, games)[1][layer], games, key)

    options = schedules(norms / seen.positions.sum(), s.edit.strengths).reshape(-1, s.model.layers)
    editor = Editor(network, "hook_resid_post")
    # An erased disc may show without a board, as a free square. So flips are also tried alone.
    trials = {f"edit-{discs}": ("either", discs) for discs in s.edit.discs} | {"flip": ("flip", 1)}
    moves = range(source.world.moves // 3, source.world.moves)  # the paper's 20 or more of 60
    for trial, (kind, discs) in trials.items():
        cases = [draw_cases(g, edit_key, kind=kind, moves=moves, discs=discs) for g in held_out]
        found[trial] = score_edits(s, editor, stacks, options, cases, edit_key)
    for error, name in product(ERRORS, (*EDITORS, "random", "floor")):
        left = [found[t][f"{error}/{name}"] / found[t][f"{error}/no-edit"] for t in trials]
        found[f"edit/{error}/{name}-left"] = np.mean(left[:-1])
        found[f"flip/{error}/{name}-left"] = left[-1]
    return found | net_errors(s, found)


# === Whether the factors rebuild the linear probe's directions ===
def recovery(s: Settings, directions: Mapping[str, Array]) -> dict[str, Any]:
    """Cosines with the independent linear probe, by state and square."""
    unit = {}
    for name in ("linear", "trilinear", *(f"bilinear-{role}" for role in roles(s))):
        each = np.asarray(centred(directions[name]), float)
        unit[name] = each / np.linalg.norm(each, axis=0)
    linear = unit.pop("linear")
    found = {f"{name}/cosine": (each * linear).sum(0).mean() for name, each in unit.items()}
    pairs = np.einsum("wcs,wct->cst", unit[f"bilinear-{s.factors.role}"], linear)
    found["cosines"] = np.linalg.diagonal(pairs)
    found["cosine"] = found["cosines"].mean()
    found["other-square/cosine"] = pairs[:, ~np.eye(pairs.shape[1], dtype=bool)].mean()
    return found


# === The geometry of the squares' embeddings ===
def geometry(world: Othello, probes: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in GEOMETRIES:
        squares = np.asarray(probes[name].roles(), float)
        found[f"{name}/neighbours"] = grids.neighbour_fraction(squares)
        found[f"{name}/gaps"], found[f"{name}/gap-r2"] = grids.gap_fit(squares)
        found[f"{name}/map"] = grids.unfold(squares, world.token_squares)
    found["axis-cosines"] = [grids.cosines(np.asarray(t[...])) for t in probes["trilinear"].tables]
    return found


def linear_geometry(name: str, probe: Probe) -> dict[str, Any]:
    """The same measures on each square's own directions, which no choice of factors can alter."""
    directions = np.asarray(centred(probe.directions()), float)
    squares = directions.reshape(-1, directions.shape[-1]).T
    _, r2 = grids.gap_fit(squares)
    return {f"{name}/neighbours": grids.neighbour_fraction(squares), f"{name}/gap-r2": r2}


def bindings(probe: TensorProbe, residuals: Array, games: Truth, key: PRNGKeyArray) -> np.ndarray:
    """A sample of squares: the bound filler on two principal axes, and the true state."""
    scored = np.flatnonzero(games.scored)
    fillers = np.concatenate(np.asarray(probe.unbind(residuals))[scored])
    states = np.concatenate(np.asarray(games.board))[scored].ravel()
    picked = generator_of(key).choice(len(states), 600)
    points = np.pad(fillers[picked] - fillers.mean(0), ((0, 0), (0, 1)))  # a filler may have size 1
    axes = np.linalg.svd(points, full_matrices=False)[2][:2]
    return np.column_stack([points @ axes.T, states[picked]])


# === For exploring a run from Python ===
def world(s: Settings) -> Othello:
    return Othello(s.world.side)


def probes(
    s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray
) -> dict[str, dict[int, SiteProbe]]:
    scales, layer = stream_scales(s, trained["network"].model, key), s.factors.layer
    found = {}
    for name, stack in trained["probes"].model.items():
        if name not in CONTROLS:
            layers = range(s.model.layers) if name in EDITORS else [layer]
            each = site_probes(s, stack, scales, layers, RELATIVE)
            found[name] = {layer: each[layer]} | each  # the first is the default
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return Source(s.world, s.model.checkpoint).sample(key, count)
