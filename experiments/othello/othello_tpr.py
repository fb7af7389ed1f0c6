"""Othello-GPT's board directions factor into an embedding of the square and one of its state.

A tensor product probe reads the board with far fewer parameters than a direction per square and
state. The authors do not claim that the network itself computes tensor products.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from toys.analysis import grids
from toys.analysis.batching import total
from toys.analysis.softmax_probes import (
    Examples,
    LowRankProbe,
    Probe,
    TensorProbe,
    at_site,
    centred,
    per_site,
    probe_job,
)
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, COSINE, R2, SHARE, SIZE, bounded, within
from toys.runs.settings import under
from toys.training.job import Context, Job, Trained
from toys.training.optimizers import adamw
from toys.worlds.othello import Othello
from toys.worlds.othello_boards import Truth, board_without_flips
from toys.worlds.othello_changes import Changes
from toys.worlds.randomness import generator_of
from toys_experiments.othello._edits import (
    Editor,
    Vectors,
    draw_cases,
    net_share,
    random_vectors,
    schedules,
)
from toys_experiments.othello._games import Source
from toys_experiments.othello._network import examples, network_job, read
from toys_experiments.othello._scores import guesses, summed_norms, tally
from toys_experiments.othello._settings import (
    LONG,
    NETWORK,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
)
from toys_experiments.othello._tpr_figures import figures as figures
from toys_experiments.othello._tpr_settings import (
    EDITORS,
    ERRORS,
    GEOMETRIES,
    Settings,
    matched_rank,
    roles,
)

PAPER = Paper(
    "Tensor Product Representation Probes Reveal Shared Structure Across Linear Directions",
    authors=("Lee", "Viégas", "Wattenberg"),
    year=2026,
    arxiv="2605.09967",
)
DEPARTURES = (
    *SHARED_DEPARTURES,
    "Games that end early are kept. All squares of an edit have equal weight, where the authors "
    "try ten weights for each square in each case, and its discs need not stay connected.",
    "The geometry controls are our reading of the authors' file names. The trained low-rank probe "
    "and the random edit are our additions.",
)

PRESETS = {
    "smoke": Preset(
        SMOKE | under("factors", layer=1, role=6, axis=3, other_roles=[]) | {"edit.discs": [1]},
        seeds=1,
    ),
    # The paper's 52 of 64 squares are 29 of 36.
    "quick": Preset(
        QUICK | under("factors", layer=3, role=29, axis=6, other_roles=[8, 16, 22, 36]), seeds=4
    ),
    "long": Preset(LONG | {"factors.layer": 4}, seeds=4),
    "paper": Preset(seeds=4),
}

CONTROLS = ("coded", "independent")


def makers(s: Settings) -> dict[str, Callable[..., Any]]:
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


def jobs(s: Settings) -> dict[str, Job]:
    source, layer, squares = Source(s.world), s.factors.layer, s.world.side**2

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
        found = {
            name: examples(
                residuals if name in EDITORS else residuals[None, layer], games.board, games
            )
            for name in makers(s)
        }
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
        "network": network_job(s, source),
        # The controls' activations: a random vector for each square and state, added up.
        "code": Job(
            init=lambda context: jax.random.normal(context.key, (3 * squares, s.model.width))
        ),
        "probes": probe_job(init, batch, adamw(s.probe), parents=parents, **options),
        "linear-controls": probe_job(
            init_linear_controls, control_batch, adamw(s.probe), parents={"code": "code"}, **options
        ),
    }


@partial(jax.jit, static_argnums=(0, 1))
def count(world: Othello, layer: int, directions: Array, residuals: Array, games: Truth) -> Any:
    logits = jnp.einsum("nw,pwco->pnco", residuals[layer], directions)
    guessed = jnp.concatenate([guesses(logits, games), board_without_flips(world, games)[None]])
    return tally(guessed, games.board, games), summed_norms(residuals, games)


def truncated(directions: Array, rank: int) -> np.ndarray:
    left, values, right = np.linalg.svd(np.reshape(directions, (len(directions), -1)), False)
    return np.reshape(left[:, :rank] * values[:rank] @ right[:rank], directions.shape)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    source, (games_key, edit_key) = Source(s.world), jax.random.split(key)
    network, stacks, layer = trained["network"].model, trained["probes"].model, s.factors.layer
    probes = {name: at_site(each, layer * (name in EDITORS)) for name, each in stacks.items()}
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
        edits = score_edits(s, editor, stacks, options, cases, edit_key)
        found |= within(trial, edits)
    for error, name in product(ERRORS, (*EDITORS, "random", "floor")):
        left = [found[f"{t}/{error}/{name}"] / found[f"{t}/{error}/no-edit"] for t in trials]
        found[f"edit/{error}/{name}-left"] = np.mean(left[:-1])
        found[f"flip/{error}/{name}-left"] = left[-1]
    return found | net_errors(s, found)


def net_errors(s: Settings, found: Mapping[str, Any]) -> dict[str, Any]:
    """The errors that edits of one disc and of several leave, net of those on real boards."""
    groups = {"one": ["flip"], "several": [f"edit-{n}" for n in s.edit.discs if n > 1]}
    names = [name + choice for name in (*EDITORS, "random") for choice in ("", "-per-case")]

    def left(trial: str, error: str, name: str) -> float:
        return net_share(*(found[f"{trial}/{error}/{n}"] for n in (name, "no-edit", "floor")))

    return {
        f"{group}/{error}/{name}-net": np.mean([left(trial, error, name) for trial in trials])
        for (group, trials), error, name in product(groups.items(), ERRORS, names)
        if trials
    }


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


def geometry(world: Othello, probes: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in GEOMETRIES:
        squares = np.asarray(probes[name].roles(), float)
        found[f"{name}/neighbours"] = grids.neighbour_share(squares)
        found[f"{name}/gaps"], found[f"{name}/gap-r2"] = grids.gap_fit(squares)
        found[f"{name}/map"] = grids.unfold(squares, world.token_squares)
    found["axis-cosines"] = [grids.cosines(np.asarray(t[...])) for t in probes["trilinear"].tables]
    return found


def linear_geometry(name: str, probe: Probe) -> dict[str, Any]:
    """The same measures on each square's own directions, which no choice of factors can alter."""
    directions = np.asarray(centred(probe.directions()), float)
    squares = directions.reshape(-1, directions.shape[-1]).T
    return within(
        name, {"neighbours": grids.neighbour_share(squares), "gap-r2": grids.gap_fit(squares)[1]}
    )


def bindings(probe: TensorProbe, residuals: Array, games: Truth, key: PRNGKeyArray) -> np.ndarray:
    """A sample of squares: the bound filler on two principal axes, and the true state."""
    scored = np.flatnonzero(games.scored)
    fillers = np.concatenate(np.asarray(probe.unbind(residuals))[scored])
    states = np.concatenate(np.asarray(games.board))[scored].ravel()
    picked = generator_of(key).choice(len(states), 600)
    points = np.pad(fillers[picked] - fillers.mean(0), ((0, 0), (0, 1)))  # a filler may have size 1
    axes = np.linalg.svd(points, full_matrices=False)[2][:2]
    return np.column_stack([points @ axes.T, states[picked]])


@jax.jit
def steer(stacks: Any, changes: Changes) -> Vectors:
    """Each block's own way from the board before to the board after."""

    def one(probe: Probe | TensorProbe) -> Array:
        if isinstance(probe, TensorProbe):
            return probe.rebind(changes.before, changes.after)
        before, after = (jax.nn.one_hot(board, 3) for board in (changes.before, changes.after))
        return jnp.einsum("wcs,nsc->nw", probe.directions(), after - before)

    return jax.vmap(one)(stacks)


def score_edits(
    s: Settings,
    editor: Editor,
    stacks: Mapping[str, Any],
    options: np.ndarray,
    cases: list[list[Changes]],
    key: PRNGKeyArray,
) -> dict[str, Any]:
    """Mean errors of both kinds: at one validated schedule, and at each test case's best."""
    (validation, test), found = cases, {}
    ways: dict[str, Callable[[Changes], Vectors]] = {n: partial(steer, stacks[n]) for n in EDITORS}
    chosen = {
        name: np.mean(editor.errors(validation, vectors, options), -1).argmin(-1)
        for name, vectors in ways.items()
    }
    # A random direction takes the bilinear probe's validated schedule, and each case's own best.
    ways["random"] = random_vectors(key, s.model.layers, s.model.width)
    chosen["random"] = chosen["bilinear"]
    for name, vectors in ways.items():
        # A schedule for each kind of error, no edit, and the paper's way: every block is edited.
        tried = np.vstack([options[chosen[name]], 0 * options[0], options[: len(s.edit.strengths)]])
        scored = editor.errors(test, vectors, tried)
        for kind, (error, errors) in enumerate(scored._asdict().items()):
            found[f"{error}/{name}"], found[f"{error}/no-edit"] = errors[[kind, 2]].mean(1)
            found[f"{error}/{name}-per-case"] = errors[3:].min(0).mean()
    for error, floor in editor.floor(test)._asdict().items():
        found[f"{error}/floor"] = floor.mean()
    return found | {"cases": floor.size}


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return Source(s.world).sample(key, count)


BOUNDS = (
    bounded(SHARE, "*linear", "low-rank", "svd", "*/neighbours")
    | bounded(COSINE, "*/cosine")
    | bounded(R2, "*-r2")
    | bounded(SIZE, "*-left")
    | bounded(ANY, "*-net")
)


def claims(s: Settings) -> Iterator[Claim]:
    share = (0.0, 1.0)
    # Without a board in the network, there is nothing for these probes to factor.
    board = (Rule("linear", minus="no-flip", above=0.05),)
    yield Claim(
        "factors",
        "A bilinear probe reads the board within two points of a linear one.",
        (
            Rule("bilinear", above=0.9, bounds=share),
            Rule("linear", minus="bilinear", below=0.02),
        ),
        control=("linear", "linear"),
        requires=board,
        kind="headline" if s.real_game else "paper",
    )
    yield Claim(
        "beats-low-rank",
        "At equal size, the bilinear probe beats a trained low-rank probe, and not only an SVD.",
        (Rule("bilinear", minus="low-rank", above=0.01), Rule("bilinear", minus="svd", above=0.01)),
        control=("low rank", "low-rank"),
        requires=board,
        extension=True,
    )
    yield Claim(
        "recovers-directions",
        "Its factors rebuild the linear probe's directions.",
        (
            Rule("cosine", above=0.8, bounds=(-1.0, 1.0)),
            Rule("cosine", minus="other-square/cosine", above=0.5),
        ),
        control=("other squares", "other-square/cosine"),
        requires=board,
    )
    for metric, statement in (
        ("gap-r2", "The cosine of two squares' embeddings follows their gap on the board (R²)."),
        ("neighbours", "A square's nearest embeddings are its neighbours on the board."),
    ):
        ours = f"bilinear/{metric}"
        gaps = (
            Rule(ours, minus=f"{other}/{metric}", above=0.1) for other in ("coded", "independent")
        )
        yield Claim(
            {"gap-r2": "geometry"}.get(metric, metric),
            statement,
            (Rule(ours, above=0.3, bounds=share), *gaps),
            control=("random code", f"coded/{metric}"),
            requires=board,
            kind="extension",  # a lead of 0.1 over the controls is a margin of our own
        )
    if s.real_game:
        yield from claims_on_the_real_game(s, board)
    for error, moves in ERRORS.items():
        left, ratio = f"edit/{error}/bilinear-left", (0.0, float("inf"))
        # A perfect edit would leave the errors that the network makes on real boards.
        floors = (f"{edit}/{error}/floor-left" for edit in ("edit", "flip"))
        yield Claim(
            f"edits-{error}",
            f"Rebinding squares leaves under half of the errors of no edit, among {moves}.",
            (
                Rule(left, below=0.5, bounds=ratio),
                Rule(f"flip/{error}/bilinear-left", below=0.5, bounds=ratio),
                Rule(f"edit/{error}/random-left", minus=left, above=0.25),
            ),
            control=("random direction", f"edit/{error}/random-left"),
            requires=(*board, *(Rule(floor, below=0.5, bounds=ratio) for floor in floors)),
            kind="extension",  # the paper chooses a strength for each case
        )


def claims_on_the_real_game(s: Settings, board: tuple[Rule, ...]) -> Iterator[Claim]:
    """Geometry and edits as the paper states them, and each by a stricter measure."""
    for name, probe, prefix in (
        ("embeddings", "bilinear", ""),
        ("directions", "linear", "linear-"),
    ):
        yield Claim(
            f"{name}-reflect-the-board",
            f"The {probe} probe's {name} of squares reflect the board more than those of a random "
            "code of boards do (R² by gap, and nearest neighbours).",
            tuple(
                Rule(f"{probe}/{metric}", minus=f"{prefix}{other}/{metric}", above=0)
                for metric, other in product(("gap-r2", "neighbours"), CONTROLS)
            ),
            control=("random code", f"{prefix}coded/gap-r2"),
            requires=board,
            kind="paper" if probe == "bilinear" else "extension",
        )
    groups = {"one": "one square"} | (
        {"several": "several squares"} if max(s.edit.discs) > 1 else {}
    )
    ways = {
        "per-case": ("likely/{}-per-case-net", "at each case's best strength"),
        "validated": ("top/{}-net", "at one strength, among the likeliest moves"),
    }
    for (group, squares), (way, (metric, words)) in product(groups.items(), ways.items()):
        ours, random = (f"{group}/{metric.format(name)}" for name in ("bilinear", "random"))
        yield Claim(
            f"edits-{group}-{way}",
            f"Rebinding {squares} removes over half of the errors that an edit could, {words}.",
            (Rule(ours, below=0.5), Rule(random, minus=ours, above=0.25)),
            control=("random direction", random),
            requires=board,
            # For several squares, the authors also choose a weight for each.
            kind="paper" if (group, way) == ("one", "per-case") else "extension",
        )


JUDGED = (*NETWORK, "factors.layer", "factors.role", "factors.filler", "factors.axis")


def reported(text: str, low: float, high: float) -> Published:
    return Published(text, low, high, "a summary of the paper", second_hand=True, settings=JUDGED)


PUBLISHED = {
    "bilinear": reported("about 0.99", 0.985, 0.995),
    "trilinear": reported("about 0.99", 0.985, 0.995),
    "svd": reported("0.85", 0.845, 0.855),
    "bilinear/neighbours": reported("about 0.6", 0.55, 0.65),
    **{
        f"{name}/gap-r2": Published(
            f"{r2}", r2 - 0.005, r2 + 0.005, "the authors' code", settings=JUDGED
        )
        for name, r2 in zip(GEOMETRIES, (0.54, 0.24, 0.03), strict=True)
    },
}
