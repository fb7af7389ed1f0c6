"""Othello-GPT's board directions factor into an embedding of the square and one of its state.

A tensor product probe reads the board with far fewer parameters than a direction per square and
state. The authors do not claim that the network itself computes tensor products.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis import grids
from toys.analysis.batching import total
from toys.analysis.softmax_probes import (
    LowRankProbe,
    Probe,
    TensorProbe,
    at_site,
    centred,
    per_site,
    probe_job,
)
from toys.plotting.boards import label_squares, mesh
from toys.plotting.charts import Chart
from toys.plotting.panels import Role
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, R2, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import Distinct, Section, setting, under
from toys.training.job import Context, Job, Trained
from toys.training.optimizers import adamw
from toys.worlds.othello import Othello
from toys.worlds.othello_boards import Truth, board_without_flips
from toys.worlds.othello_changes import Changes
from toys.worlds.randomness import generator_of
from toys_experiments.othello._edits import Editor, Vectors, draw_cases, random_vectors, schedules
from toys_experiments.othello._games import Source
from toys_experiments.othello._network import examples, network_job, read
from toys_experiments.othello._scores import guesses, summed_norms, tally
from toys_experiments.othello._settings import (
    NETWORK,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    STRENGTHS,
    Probes,
    Shared,
    Strengths,
)

PAPER = Paper(
    "Tensor Product Representation Probes Reveal Shared Structure Across Linear Directions",
    authors=("Lee", "Viégas", "Wattenberg"),
    year=2026,
    arxiv="2605.09967",
)
DEPARTURES = (
    *SHARED_DEPARTURES,
    "Games that end early are kept. All squares of an edit have equal weight, and its discs need "
    "not stay connected.",
    "The geometry controls are our reading of the authors' file names. The trained low-rank probe "
    "and the random edit are our additions.",
)
Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=64)], ...], Distinct]


class Factors(Section):
    layer: int = setting(6, "The block, from 0, after which probes are compared", ge=0)
    role: int = setting(52, "Size of a square's embedding in the main probe", ge=1, le=64)
    filler: int = setting(2, "Size of a state's embedding", ge=1, le=16)
    axis: int = setting(8, "Size of the trilinear probe's row and column embeddings", ge=1, le=8)
    other_roles: Sizes = setting((8, 16, 32, 56, 64), "Sizes to compare", guessed=True)


class Edit(Section):
    discs: Sizes = setting((1, 2, 3, 4), "How many to flip or erase at once", min_length=1)
    strengths: Strengths = setting(STRENGTHS, "To choose from", min_length=1)


class Settings(Shared):
    probe: Probes = Probes()
    factors: Factors = Factors()
    edit: Edit = Edit()

    @model_validator(mode="after")
    def _the_sizes_fit(self) -> Self:
        if self.factors.layer >= self.model.layers:
            raise ValueError("factors.layer must be below model.layers")
        if max(self.edit.discs) > (most := (self.world.side**2 - 4) // 3):
            raise ValueError(f"edit.discs can be at most {most} on this board")
        return self


PRESETS = {
    "smoke": Preset(
        SMOKE | under("factors", layer=1, role=6, axis=3, other_roles=[]) | {"edit.discs": [1]},
        seeds=1,
    ),
    # The paper's 52 of 64 squares are 29 of 36.
    "quick": Preset(
        QUICK | under("factors", layer=3, role=29, axis=6, other_roles=[8, 16, 22, 36]), seeds=4
    ),
    "paper": Preset(seeds=4),
}

STATES = ("Empty", "Yours", "Mine")
# These are trained after every block, since an edit uses each block's own.
EDITORS = {"bilinear": "Bilinear", "trilinear": "Trilinear", "linear": "Linear"}
ERRORS = {"likely": "moves above 1%", "top": "the likeliest moves"}  # the first is the paper's
GEOMETRIES = {
    "bilinear": "Network",
    "coded": "Random code, real boards",
    "independent": "Independent squares",
}


def roles(s: Settings) -> list[int]:
    return sorted({s.factors.role, *s.factors.other_roles})


def bilinear_size(s: Settings, role: int) -> int:
    return role * (s.model.width * s.factors.filler + s.world.side**2) + 3 * s.factors.filler


def per_rank(s: Settings, name: str) -> int:
    """Parameters for each rank. The paper's SVD keeps three classes, where two would do."""
    return s.model.width + (3 if name == "svd" else 2) * s.world.side**2


def matched_rank(s: Settings, name: str, role: int) -> int:
    """The rank at which the SVD or the low-rank probe is nearest in size to a bilinear one."""
    return max(1, round(bilinear_size(s, role) / per_rank(s, name)))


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
        noise = jax.random.randint(noise_key, games.board.shape, 0, 3)
        for name, board in (("coded", games.board), ("independent", noise)):
            code = jax.nn.one_hot(board, 3).reshape(1, -1, 3 * squares) @ context.parents["code"]
            found[name] = examples(code, board, games)
        return found

    parents = {"network": "network", "code": "code"}
    return {
        "network": network_job(s, source),
        # The controls' activations: a random vector for each square and state, added up.
        "code": Job(
            init=lambda context: jax.random.normal(context.key, (3 * squares, s.model.width))
        ),
        "probes": probe_job(
            init, batch, adamw(s.probe), steps=s.probe.steps, data=source.data, parents=parents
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
    return found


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
    for name in EDITORS:
        vectors = partial(steer, stacks[name])
        best = np.mean(editor.errors(validation, vectors, options), -1).argmin(-1)
        # A schedule for each kind of error, no edit, and the paper's way: every block is edited.
        tried = np.vstack([options[best], 0 * options[0], options[: len(s.edit.strengths)]])
        scored = editor.errors(test, vectors, tried)
        for kind, (error, errors) in enumerate(scored._asdict().items()):
            found[f"{error}/{name}"], found[f"{error}/no-edit"] = errors[[kind, 2]].mean(1)
            found[f"{error}/{name}-per-case"] = errors[3:].min(0).mean()
        if name == "bilinear":
            noise = random_vectors(key, s.model.layers, s.model.width)
            random = np.mean(editor.errors(test, noise, options[best]), -1).diagonal()
    for error, noisy, floor in zip(scored._fields, random, editor.floor(test), strict=True):
        found |= {f"{error}/random": noisy, f"{error}/floor": floor.mean()}
    return found | {"cases": floor.size}


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return Source(s.world).sample(key, count)


BOUNDS = (
    bounded(SHARE, "*linear", "low-rank", "svd", "*/neighbours")
    | bounded(COSINE, "*/cosine")
    | bounded(R2, "*-r2")
    | bounded(SIZE, "*-left")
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
        )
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
            extension=error == "top",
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


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield size_chart(s, results)
    yield recovery_chart(s, results)
    yield geometry_chart(results)
    yield factor_chart(s, results)
    yield edit_chart(s, results)


def size_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Probes after block {s.factors.layer}, against their size. (a) Squares read correctly. "
        "The SVD truncates the trained linear probe without refitting, as in the paper; the "
        "low-rank probe has the same form and is trained. (b) Mean cosine between a bilinear "
        "probe's directions and the linear probe's."
    )
    chart = Chart("sizes", caption, columns=2)
    panel = chart.panel("Accuracy", x="Parameters", y="Accuracy per square", bounds=(0, 1))
    width, side, f = s.model.width, s.world.side, s.factors
    sizes = [bilinear_size(s, role) for role in roles(s)]
    for name, label in (("bilinear", "Bilinear"), ("low-rank", "Trained low rank"), ("svd", "SVD")):
        samples = results.columns(f"{name}-{role}" for role in roles(s))
        ranked = [matched_rank(s, name, role) * per_rank(s, name) for role in roles(s)]
        panel.curve(sizes if name == "bilinear" else ranked, samples, label, marked=True)
    trilinear = f.axis * (width * f.axis * f.filler + 2 * side) + 3 * f.filler
    panel.curve([trilinear], results.columns(["trilinear"]), "Trilinear", marked=True)
    panel.level(results["linear"], f"Linear ({3 * side**2 * width:,} parameters)")
    panel.level(results["no-flip"], "No flips")
    panel = chart.panel("Recovery", x="Parameters", y="Cosine", bounds=(-1, 1))
    cosines = results.columns(f"bilinear-{role}/cosine" for role in roles(s))
    panel.curve(sizes, cosines, "Bilinear", marked=True)
    panel.curve([trilinear], results.columns(["trilinear/cosine"]), "Trilinear", marked=True)
    panel.level(results["other-square/cosine"], "Other squares")
    chart.legend()
    return chart


def recovery_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Cosine between the direction rebuilt from factors of size {s.factors.role} and "
        f"{s.factors.filler} and an independently trained linear probe's, for each square and "
        "state. The central squares are never empty."
    )
    chart = Chart("recovery", caption, columns=3)
    cosines, side = results["cosines"].mean(0), s.world.side
    limits = -1 if cosines.min() < 0 else 0, 1
    for state, values in zip(STATES, cosines, strict=True):
        panel = chart.panel(state, x="", y="")
        image = panel.heatmap(values.reshape(side, side), limits, "equal")
        label_squares(panel, side)
    chart.colour_bar(image, "Cosine")
    return chart


def geometry_chart(results: Results) -> Chart:
    caption = (
        "Square embeddings of the bilinear probe, trained on the network and on two controls: a "
        "random code of real boards, and of boards with independent squares. (a-c) Mean cosine by "
        "the gap between two squares, with the R² of those means and the share of nearest "
        "embeddings that touch on the board. (d-f) A planar Isomap of their directions without "
        f"the centre, for seed {results.measured_seeds[0]}."
    )
    chart = Chart("geometry", caption, columns=3)
    gaps = {name: results[f"{name}/gaps"].mean(0) for name in GEOMETRIES}
    most = np.nanmax(np.abs(list(gaps.values())))
    for name, label in GEOMETRIES.items():
        r2, share = (results[f"{name}/{metric}"].mean() for metric in ("gap-r2", "neighbours"))
        title = f"{label}\nR² {r2:.2f}; {share:.0%} touch"
        panel = chart.panel(title, x="Column gap", y="Row gap")
        image = panel.heatmap(gaps[name], (-most, most), "equal")
    chart.colour_bar(image, "Cosine")
    for name, label in GEOMETRIES.items():
        mesh(chart.panel(label, x="", y=""), results[f"{name}/map"][0])
    chart.legend()
    return chart


def factor_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Factors for seed {results.measured_seeds[0]}. (a) The filler that the bilinear probe "
        "finds bound to a square, on its two principal axes, by the square's true state. (b, c) "
        "Cosines between the trilinear probe's embeddings of rows, and of columns."
    )
    chart = Chart("factors", caption, columns=3)
    panel = chart.panel("Bound fillers", x="First axis", y="Second axis")
    *points, states = results["bindings"][0].T
    for state, label in enumerate(STATES):
        panel.scatter(np.transpose(points)[states == state], label)
    panel.axes.set_box_aspect(1)
    for axis, cosines in zip(("Row", "Column"), results["axis-cosines"][0], strict=True):
        image = chart.panel(f"{axis}s", x=axis, y=axis).heatmap(cosines, (-1, 1), "equal")
    chart.colour_bar(image, "Cosine")
    chart.legend()
    return chart


def edit_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "False positives plus false negatives after flipping or erasing discs through each block's "
        "own probe; 1F is one flip. (a) The paper's way, which counts moves with probability "
        "above 0.01, edits every block and keeps the best strength for each test case. (b) One "
        "first block and strength, chosen on validation cases. (c) The same, counting the N "
        "likeliest moves where N are legal."
    )
    chart = Chart("edits", caption, columns=3)
    trials = {"flip": "1F"} | {f"edit-{n}": str(n) for n in sorted(s.edit.discs)}
    controls = {"no-edit": "No edit", "floor": "Errors on the real board"}
    for title, error, suffix in (
        ("Best per case", "likely", "-per-case"),
        ("Validated", "likely", ""),
        ("Validated, top N", "top", ""),
    ):
        panel = chart.panel(title, x="Discs changed", y="Errors", bounds=(0, np.inf))
        series = {name + suffix: label for name, label in EDITORS.items()} | controls
        series |= {} if suffix else {"random": "Random direction"}
        for index, (name, label) in enumerate(series.items()):
            samples = results.columns(f"{trial}/{error}/{name}" for trial in trials)
            role: Role = "ours" if index < len(EDITORS) else "control"
            shift = 0.22 * (index - 1) * (role == "ours")
            panel.points([*trials.values()], samples, label, role, shift=shift)
        panel.axes.set_ylim(bottom=0)
    chart.share_rows()
    chart.legend(3)
    return chart
